import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect } from "vitest";
import { LIMITS } from "../../../protocol/index.ts";
import { pier, spawnServer } from "../../support/command.ts";
import { PIXEL, put, temporaryDirectory } from "../../support/files.ts";
import { invite, scriptModel, startServer } from "../../support/pier.ts";
import { noticesIn, startProject } from "../../support/projects.ts";
import { bundleSandboxes, startSandbox, sandboxTest as test } from "../../support/sandboxes.ts";
import { gate, say } from "../../support/services/model.ts";
import { SOAKING } from "../../support/soak.ts";
import { watchTerminal } from "../../support/terminals.ts";
import { ask, lines } from "../../support/views.ts";
import { output } from "../../support/workers.ts";
import { newRepository } from "../workspace/repositories.ts";

beforeEach(bundleSandboxes);

const pathsOf = ({ files }) => files.map(({ path }) => path);

test("a turn is reviewed, rewound, committed and taken out, and the project's files never change", async () => {
  const world = await startSandbox();
  const { session, turn, root, git, clone, host } = world;
  const { branch } = session.snapshot.sandbox.clone;
  await turn(session, "echo two >>a.txt");
  const second = await turn(session, "echo new >b.txt");
  expect(pathsOf(await session.files.changes({ since: second }))).toEqual(["b.txt"]);
  expect((await session.files.diff("a.txt")).patch).toContain("+two");
  await session.rewind(second, { files: true });
  expect(pathsOf(await session.files.changes())).toEqual(["a.txt"]);

  await expect(session.sandbox.takeOut()).rejects.toThrow("Commit first");
  const driver = (await invite(world, "driver")).session;
  const { commit } = await driver.files.commit(["a.txt"], "Add a line");
  await expect(driver.sandbox.takeOut()).rejects.toMatchObject({ code: "forbidden" });
  await expect(session.sandbox.takeOut({ expect: "0".repeat(40) })).rejects.toMatchObject({ code: "changed" });
  expect(git("branch", "--list", branch)).toBe("");

  const remote = newRepository("--bare");
  git("remote", "add", "origin", remote.root);
  await session.sandbox.takeOut({ expect: commit, push: true });
  expect(remote.git("log", "-1", "--format=%H %an %s", branch).trim()).toBe(`${commit} Ada Add a line`);
  expect([readFileSync(join(root, "a.txt"), "utf8"), git("status", "--porcelain")]).toEqual(["one\n", ""]);

  await host.restart();
  await session.prompt("Read this", { files: [{ name: "given.txt", data: Buffer.from("given") }] });
  await session.settled();
  const [path] = /\S+given\.txt/.exec(lines(session).at(-1));
  expect(await output(session, `pwd; cat a.txt ${path}`)).toBe(`${clone}\none\ntwo\ngiven`);
});

test("an agent that is loaded again gives the model the images and long prompts that were stored apart", async () => {
  const { session, host, model } = await startSandbox();
  const data = Buffer.concat([PIXEL, randomBytes(2 * LIMITS.chunkBytes)]);
  await ask(session, "a😀é".repeat(LIMITS.chunkBytes / 4), { images: [{ mimeType: "image/png", data }] });
  const [prompt] = model.context;
  expect(prompt.content.map(({ type }) => type)).toEqual(["text", "image_url"]);

  await host.restart();
  await ask(session, "Again");
  expect([model.context.length, model.context[0]]).toEqual([3, prompt]);
});

test("the agent has the server's limit on its heap, and not the supervisor's small young generation", async () => {
  process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ""} --max-old-space-size=777`;
  const extension = 'export default () => { process.env.WORKER_FLAGS = process.execArgv.join(" "); };';
  const { session } = await startSandbox({ ".pi/extensions/flags.ts": extension });
  const flags = (await output(session, 'printf %s "$WORKER_FLAGS"')).split(" ");
  // Whether the worker also gets a flag for the heap's growth depends on the machine's memory.
  const limits = flags.filter((flag) => flag.includes("space-size"));
  expect(limits.toSorted()).toEqual(["--max-old-space-size=777", "--max-semi-space-size=8"]);
});

test("taking out does not replace commits that the project's branch has gained", async () => {
  const { session, git, commit } = await startSandbox();
  const { branch } = session.snapshot.sandbox.clone;
  await output(session, "git commit -q --allow-empty -m first");
  await expect(session.sandbox.takeOut({ push: true })).rejects.toThrow(`on the project's branch ${branch}, but`);
  git("checkout", branch);
  await output(session, "git commit -q --allow-empty -m second");
  await expect(session.sandbox.takeOut()).rejects.toThrow("Switch to another branch");
  commit({ mine: "" });
  git("checkout", "main");
  await expect(session.sandbox.takeOut()).rejects.toMatchObject({ code: "git_refused" });
  expect(git("log", "--format=%s", branch)).toBe("commit\nfirst\ncommit\n");
});

test("a session moves into a sandbox once, when it is idle, with its uncommitted files and without its terminals", async () => {
  const files = { ".gitignore": ".env", "app/a.txt": "one\n", "app/gone": "" };
  const { root, client, model } = await startProject(files, { workers: true });
  const session = await client.create({ cwd: join(root, "app") });
  put(root, "app/a.txt", "edited\n");
  put(root, "app/new", "");
  put(root, "app/.env", "");
  rmSync(join(root, "app/gone"));
  const terminal = await watchTerminal(session, (await session.terminals.open()).id);
  const held = gate();
  model.reply(held, say("Before."));
  await session.prompt("Hello");
  await expect(session.sandbox.enter()).rejects.toMatchObject({ code: "busy" });
  held.open();
  await session.settled();

  await Promise.all([session.sandbox.enter(), session.sandbox.enter()]);
  expect(noticesIn(session)).toEqual([expect.stringContaining("moved the session into a sandbox")]);
  expect(session.snapshot.cwd).toBe(join(session.snapshot.sandbox.root, "app"));
  await expect.poll(() => "exitCode" in terminal).toBe(true);
  expect(await output(session, "git status -s; ls -A; touch inside")).toBe("M a.txt\n D gone\n?? new\na.txt\nnew");
  expect(existsSync(join(root, "app/inside"))).toBe(false);
  await ask(session, "Again");
  expect(JSON.stringify(model.context)).toContain("Before.");
});

test("a session that leaves a worktree belongs to the worktree's project", async () => {
  const { root, client } = await startProject(undefined, { workers: true });
  const session = await client.create({ worktree: true });
  put(session.snapshot.cwd, "new", "");
  await session.sandbox.enter();
  const { cwd, sandbox, worktree } = session.snapshot;
  expect([sandbox.source, worktree, existsSync(join(cwd, "new"))]).toEqual([root, undefined, true]);
});

test.runIf(SOAKING)(
  "a directory without git is copied, and a terminal's server can be reached by the agent",
  async () => {
    await scriptModel();
    const host = await startServer({ workers: true });
    put(host.workspace, "page", "served");
    const session = await (await host.connect()).create({ sandbox: true });
    expect(session.snapshot.sandbox).toMatchObject({ clone: null, source: host.workspace });

    const viewer = await watchTerminal(session, (await session.terminals.open()).id);
    const serve = `http.createServer((_, out) => out.end(fs.readFileSync("page"))).listen(3000, () => console.log(6 * 7))`;
    viewer.terminal.write(`node -e '${serve}'\r`);
    await viewer.shows(/^42/m);
    expect(await output(session, "curl -s localhost:3000")).toBe("served");
    await expect(session.sandbox.takeOut()).rejects.toThrow("nothing to take out");
  },
);

test("with sandboxes as the rule, a new session gets one, and an older one runs nothing until it has moved", async () => {
  const { client, host } = await startProject(undefined, { workers: true });
  const older = await client.create();
  await host.restart({ sandbox: true });

  expect((await client.create({ sandbox: false })).snapshot.sandbox).toBeDefined();
  for (const refused of [() => older.prompt("Hi"), () => older.shell("true"), () => older.terminals.open()]) {
    await expect(refused()).rejects.toThrow("only in a sandbox");
  }
  expect(older.snapshot.problemCode).toBe("no_sandbox");
  await older.sandbox.enter();
  await ask(older, "Hi");
  expect([older.snapshot.problem, lines(older).at(-1)]).toEqual([null, "assistant: echo: Hi"]);
});

test("without bubblewrap nothing runs, and the session and pier doctor name what to install", async () => {
  const { session, clone, host, root } = await startSandbox();
  await host.stop();
  const programs = temporaryDirectory();
  for (const name of readdirSync("/usr/bin").filter((name) => name !== "bwrap")) {
    symlinkSync(join("/usr/bin", name), join(programs, name));
  }
  const env = { PATH: programs };
  const lacking = await spawnServer(["--sandbox", "--data-dir", host.dataDir], { cwd: root, env });
  const client = await lacking.connect();
  const advice = "Install bubblewrap";

  await expect(client.create()).rejects.toThrow(advice);
  const again = await client.attach(session.id);
  await expect(again.terminals.open()).rejects.toThrow(advice);
  await expect(again.files.list()).rejects.toThrow(advice);
  const said = await again.shell("touch ran").then(() => again.settled().then(() => noticesIn(again).join()), String);
  expect(said).toContain(advice);
  expect([existsSync(join(clone, "ran")), existsSync(join(root, "ran"))]).toEqual([false, false]);
  const { code, stdout } = await pier(["doctor", "--data-dir", host.dataDir]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/FAIL +Sandbox .*Install bubblewrap/)]);
});
