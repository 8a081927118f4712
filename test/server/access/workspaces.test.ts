import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LIMITS } from "../../../protocol/limits.ts";
import { put, temporaryDirectory } from "../../support/files.ts";
import { startServer, startSession } from "../../support/pier.ts";
import { startCluster } from "../../support/services/cluster.ts";
import { bash, gate, say } from "../../support/services/model.ts";
import { findProgram } from "../../support/services/programs.ts";
import { SOAKING } from "../../support/soak.ts";
import { ask, until } from "../../support/views.ts";
import { newRepository } from "../workspace/repositories.ts";

const EDITABLE = { editableWorkspaces: true };
const refusal = (code, text = "") => ({ code, message: expect.stringContaining(text) });
const listed = async (client) => (await client.workspaces()).workspaces;

function makeInHome(name) {
  mkdirSync(join(process.env.HOME, name));
  return join(process.env.HOME, name);
}

test("a workspace is added once however it is typed, and lasts until it is removed", async () => {
  const host = await startServer(EDITABLE);
  const client = await host.connect();
  const path = makeInHome("my code");
  symlinkSync(path, join(process.env.HOME, "link"));
  await expect(client.create({ cwd: path })).rejects.toMatchObject(refusal("bad_directory", "add a workspace"));

  const spellings = [" ~/my code/ ", `${path}//\n`, "~/link", `${path}/../my code`];
  expect(await Promise.all(spellings.map((typed) => client.addWorkspace(typed)))).toEqual(spellings.map(() => path));
  expect(await client.addWorkspace(host.workspace)).toBe(host.workspace);

  await host.restart();
  expect(await listed(client)).toEqual([
    { path: host.workspace, fixed: true, missing: false },
    { path, fixed: false, missing: false },
  ]);
  expect((await client.create({ cwd: path })).snapshot.cwd).toBe(path);
  expect((await client.create()).snapshot.cwd).toBe(host.workspace);

  await client.removeWorkspace(" ~/link/", { key: "removal" });
  expect((await client.browse()).directories).toEqual([host.workspace]);
  // A removal that is sent again, after a lost answer, must not undo what somebody has done since.
  await client.addWorkspace(path);
  await client.removeWorkspace(" ~/link/", { key: "removal" });
  expect((await client.browse()).directories).toEqual([host.workspace, path]);
});

test("what cannot be added or removed is refused with the reason", async () => {
  const host = await startServer(EDITABLE);
  const client = await host.connect();
  for (const [typed, reason] of [
    ["  ", "whole path"],
    ["code", "whole path"],
    ["~somebody/code", "whole path"],
    ["~/none", "There is no directory"],
    ["/a\0b", "There is no directory"],
    [put(process.env.HOME, "file", ""), "There is no directory"],
    [host.dataDir, "Pier's own data"],
  ]) {
    await expect(client.addWorkspace(typed), typed).rejects.toMatchObject(refusal("bad_directory", reason));
  }
  await expect(client.removeWorkspace(host.workspace)).rejects.toMatchObject(refusal("invalid_request", "--workspace"));
  await expect(client.removeWorkspace("~")).rejects.toMatchObject(refusal("not_found"));
  expect(await listed(client)).toHaveLength(1);

  const many = Array.from({ length: LIMITS.addedWorkspaces }, (_, index) => makeInHome(`w${index}`));
  for (const path of many) await client.addWorkspace(path);
  await expect(client.addWorkspace("~")).rejects.toMatchObject(refusal("too_large"));
  expect(await client.addWorkspace(many[0])).toBe(many[0]);
});

test("a missing workspace does not stop the start, and a link in its place allows nothing", async () => {
  const host = await startServer(EDITABLE);
  const client = await host.connect();
  const path = await client.addWorkspace(makeInHome("disk"));
  rmSync(path, { recursive: true });
  await host.restart();
  expect((await listed(client))[1]).toEqual({ path, fixed: false, missing: true });
  expect((await client.browse()).directories).toEqual([host.workspace]);

  mkdirSync(path);
  await client.create({ cwd: path });

  rmSync(path, { recursive: true });
  symlinkSync(temporaryDirectory(), path);
  expect((await listed(client))[1].missing).toBe(true);
  await expect(client.create({ cwd: path })).rejects.toMatchObject(refusal("bad_directory"));
  await client.removeWorkspace(path);
  expect(await listed(client)).toHaveLength(1);
});

test("a host's workspaces stay its limit, even on a database to which pier serve has added", async () => {
  const host = await startServer(EDITABLE);
  const client = await host.connect();
  const path = await client.addWorkspace(temporaryDirectory());
  await host.restart({ editableWorkspaces: undefined });

  const only = [{ path: host.workspace, fixed: true, missing: false }];
  expect(await client.workspaces()).toEqual({ workspaces: only, editable: false });
  await expect(client.create({ cwd: path })).rejects.toMatchObject(refusal("bad_directory"));
  await expect(client.addWorkspace(path)).rejects.toMatchObject(refusal("forbidden"));
  await expect(client.removeWorkspace(path)).rejects.toMatchObject(refusal("forbidden"));
});

test("a run in a removed workspace stops at its next step, and goes on with its queue when it is back", async () => {
  const { model, client } = await startSession(EDITABLE);
  const cwd = await client.addWorkspace(temporaryDirectory());
  const session = await client.create({ cwd });
  model.reply(bash("echo begun > log; until [ -e gate ]; do sleep 0.02; done; echo finished > log"));
  await session.prompt("First");
  await expect.poll(() => readFileSync(join(cwd, "log"), "utf8")).toBe("begun\n");
  await session.followUp("Second");

  await client.removeWorkspace(cwd);
  await until(session, ({ problemCode }) => problemCode === "bad_directory");
  put(cwd, "gate", "");
  await until(session, ({ run, paused }) => !run && paused);
  expect([model.requests.length, session.snapshot.queue.length]).toEqual([1, 1]);
  expect(readFileSync(join(cwd, "log"), "utf8")).toBe("finished\n");
  await expect(session.prompt("Third")).rejects.toMatchObject(refusal("bad_directory"));
  expect(await (await client.export(session.id)).text()).toContain("First");

  await client.addWorkspace(cwd);
  await until(session, ({ problem }) => problem === null);
  await session.resume();
  await until(session, ({ run, queue }) => !run && queue.length === 0);
  expect(JSON.stringify(model.requests.at(-1).body.messages)).toMatch(/First.*Second/);
});

test("a steer that follows a plain answer waits in the queue once the workspace is removed", async () => {
  const { model, client } = await startSession(EDITABLE);
  const cwd = await client.addWorkspace(temporaryDirectory());
  const session = await client.create({ cwd });
  const answering = gate();
  model.reply(say("One"), answering);
  await session.prompt("First");
  await answering.reached;
  await session.steer("Second");

  await client.removeWorkspace(cwd);
  await until(session, ({ problemCode }) => problemCode === "bad_directory");
  answering.open();
  await until(session, ({ run, paused, queue }) => !run && (paused || queue.length === 0));
  expect([model.requests.length, session.snapshot.queue.length]).toEqual([1, 1]);
});

test("a removed workspace closes its worktrees, and gets no new checkout until it is back", async () => {
  const { root, git, commit } = newRepository();
  commit({ file: "" });
  const client = await (await startServer(EDITABLE)).connect();
  await client.addWorkspace(root);
  const session = await client.create({ cwd: root, worktree: true });
  const { path } = session.snapshot.worktree;
  put(path, "draft", "work");

  await client.removeWorkspace(root);
  await expect(session.files.read("draft")).rejects.toMatchObject(refusal("bad_directory"));
  await session.removeWorktree();
  const branches = git("branch");
  await expect(session.restoreWorktree()).rejects.toMatchObject(refusal("bad_directory"));
  expect([existsSync(path), git("branch")]).toEqual([false, branches]);

  await client.addWorkspace(root);
  await session.restoreWorktree();
  expect(readFileSync(join(path, "draft"), "utf8")).toBe("work");
});

test.runIf(SOAKING && findProgram("initdb") && findProgram("nats"))("the other nodes follow a change", async () => {
  const { nodes, workspace } = await startCluster({ size: 2 });
  const [first, second] = await Promise.all(nodes.map((node) => node.connect()));
  const cwd = await first.addWorkspace(temporaryDirectory());
  const session = await second.create({ cwd });
  await ask(session, "Hello");

  await first.removeWorkspace(cwd);
  await expect.poll(async () => (await second.browse()).directories).toEqual([workspace]);
  await until(session, ({ problemCode }) => problemCode === "bad_directory");
  await first.addWorkspace(cwd);
  await until(session, ({ problem }) => problem === null);
});
