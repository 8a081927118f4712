import { once } from "node:events";
import { existsSync, readFileSync, renameSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { pullRequestUrl } from "../../../server/workspace/review/forges.ts";
import { put } from "../../support/files.ts";
import { startSession } from "../../support/pier.ts";
import { noticesIn, runTurn, startProject } from "../../support/projects.ts";
import { bash, gate, say, textOfMessage } from "../../support/services/model.ts";
import { ask } from "../../support/views.ts";
import { newMarker, newRepository, putProgram } from "../workspace/repositories.ts";

const LINES = Array.from({ length: 30 }, (_, index) => `line ${index}\n`).join("");

const listed = async (session, since) =>
  (await session.files.changes({ since })).files.map(({ status, path }) => `${status} ${path}`);

test("changes are shown for one turn, since the start with its commits, and since the last commit", async () => {
  const { root, model, client, turn } = await startProject({ "a.txt": "one\n", "dirty.txt": "" });
  put(root, "dirty.txt", "from before the session");
  const session = await client.create();
  await session.shell("touch by-hand");
  await expect.poll(() => session.view.items.length).toBe(1);
  const first = await turn(session, "echo two >> a.txt; git commit -qm work a.txt");
  await ask(session, "only talk");
  const talk = session.view.items.at(-2).id;

  const held = gate();
  model.reply(bash("touch running"));
  model.reply(held, say("Done."));
  const { id: running } = await session.prompt("go on");
  await held.reached;

  expect(await listed(session, first)).toEqual(["modified a.txt"]);
  expect(await listed(session, talk)).toEqual([]);
  expect(await listed(session, running)).toEqual(["added running"]);
  expect(await listed(session, "start")).toEqual(["modified a.txt", "added by-hand", "added running"]);
  expect(await listed(session, "commit")).toEqual(["untracked by-hand", "modified dirty.txt", "untracked running"]);
  expect((await session.files.diff("a.txt", { since: "start" })).patch).toMatch(/ one\n\+two\n$/);
  await expect(session.files.diff("../x", { since: first })).rejects.toMatchObject({ code: "forbidden" });
  await expect(listed(session, "nothing")).rejects.toMatchObject({ code: "not_found" });
  held.open();
});

test("a turn can be reviewed in a directory with no repository", async () => {
  const { model, session } = await startSession();
  expect(await listed(session, "start")).toEqual([]);
  await runTurn(model, session, "echo hello > a");
  expect(await session.files.changes({ since: "start" })).toEqual({
    repository: false,
    files: [{ path: "a", status: "added", added: 1, removed: 0 }],
    truncated: false,
  });
  await runTurn(model, session, "truncate -s 20M large");
  expect((await session.files.changes({ since: "start" })).notCovered).toEqual(["large"]);
});

test("in detail, a moved file is one entry, whether or not git was told, and more context can be had", async () => {
  const { root, client, turn } = await startProject({
    "app/old.txt": LINES,
    "app/:odd\tname": `other ${LINES.length}`,
  });
  const session = await client.create({ cwd: join(root, "app") });
  const prompt = await turn(session, "sed 's/line 15/changed/' old.txt > new.txt; rm old.txt");
  renameSync(join(root, "app/:odd\tname"), join(root, "app/:even\tname"));

  for (const since of ["commit", prompt]) {
    const { files } = await session.files.changes({ since, detailed: true });
    expect(files.at(-1)).toMatchObject({ path: "new.txt", from: "old.txt", added: 1, removed: 1 });
    expect(files).toHaveLength(since === "commit" ? 2 : 1);
    const near = await session.files.diff("new.txt", { since, from: "old.txt" });
    const whole = await session.files.diff("new.txt", { since, from: "old.txt", context: 100 });
    expect([near, whole].map(({ patch }) => patch.match(/^@@.*?@@/gm))).toEqual([
      ["@@ -13,7 +13,7 @@"],
      ["@@ -1,30 +1,30 @@"],
    ]);
  }
  expect(await listed(session, "commit")).toContain("deleted old.txt");

  const versions = async () => (await session.files.changes({ detailed: true })).files.map(({ version }) => version);
  const [unchanged, before] = await versions();
  put(root, "app/new.txt", LINES.replace("line 15", "altered"));
  expect(await versions()).toEqual([unchanged, expect.not.stringContaining(before)]);
});

test("a commit has the chosen files alone, the user's identity and hooks, and a refusal changes nothing", async () => {
  const { root, git, client } = await startProject({ "a.txt": "one\n", "staged.txt": "" });
  const session = await client.create();
  for (const name of ["a.txt", "*.txt", "staged.txt", "left.txt"]) put(root, name, "new\n");
  git("add", "staged.txt");
  const status = git("status", "--porcelain");

  putProgram(root, ".git/hooks/pre-commit", "echo first line; echo second line >&2; seq 2000; exit 1");
  const refusal = await session.files.commit(["a.txt", "*.txt"], "Work").catch((error) => error);
  expect([refusal.code, refusal.message]).toEqual([
    "git_refused",
    expect.stringMatching(/^first line\nsecond line\n1\n.*\n2000$/s),
  ]);
  expect(git("status", "--porcelain")).toBe(status);

  expect((await session.files.branch()).publication).toEqual({
    action: "commit",
    refusal: expect.stringMatching(/^first line/),
  });

  const versions = (await session.files.changes({ detailed: true })).files.map(({ version }) => version);
  put(root, "a.txt", "not seen\n");
  await expect(session.files.commit(["a.txt", "*.txt"], "Late", { expect: versions })).rejects.toMatchObject({
    code: "changed",
    message: expect.stringContaining("listed: a.txt."),
  });

  putProgram(root, ".git/hooks/pre-commit", "echo checked");
  const { commit, output } = await session.files.commit(["a.txt", "*.txt"], "--amend $(x)\r\n\r\n# Body");
  expect(git("log", "-1", "--format=%H %an%n%B", "--name-only")).toBe(
    `${commit} Ada\n--amend $(x)\n\n# Body\n\n\n*.txt\na.txt\n`,
  );
  expect([output, git("status", "--porcelain")]).toEqual([
    expect.stringContaining("checked"),
    "M  staged.txt\n?? left.txt\n",
  ]);
  await expect
    .poll(() => noticesIn(session))
    .toEqual([`Owner committed 2 files as ${commit.slice(0, 7)}: --amend $(x)`]);
});

test("a secret that is leaving git is committed as deleted, a merge can be concluded, and a repeat finds its commit", async () => {
  const { root, git, tryGit, commit, client } = await startProject({ ".env": "example", "a.txt": "0" });
  const { files } = await client.create();
  git("rm", "--cached", ".env");
  put(root, ".env", "real key");
  put(root, ".gitignore", ".env");
  const { commit: id } = await files.commit([".env", ".gitignore"], "Forget it");
  expect(git("ls-tree", "--name-only", "HEAD")).toBe(".gitignore\na.txt\n");
  expect((await files.commit([".env", ".gitignore"], "Forget it")).commit).toBe(id);

  git("checkout", "-b", "other");
  commit({ "a.txt": "theirs", "b.txt": "" });
  git("checkout", "main");
  commit({ "a.txt": "ours" });
  tryGit("merge", "other");
  put(root, "a.txt", "both");
  await expect(files.commit(["a.txt"], "Merge")).rejects.toThrow(/all that is staged/);
  await files.commit(["a.txt", "b.txt"], "Merge");
  expect([git("show", "HEAD:a.txt"), git("show", "HEAD^2:a.txt")]).toEqual(["both", "theirs"]);
});

describe("a push", () => {
  test("shows a remote's refusal whole, and then publishes the branch and passes on the forge's link", async () => {
    const { git, client } = await startProject();
    const session = await client.create();
    await expect(session.files.push()).rejects.toThrow(/no remote/);
    const remote = newRepository("--bare");
    git("remote", "add", "origin", remote.root);
    expect(await session.files.branch()).toMatchObject({
      branch: "main",
      remote: "origin",
      published: false,
      ahead: 1,
    });

    const seen = { branch: "main", remote: "origin", head: (await session.files.branch()).head };
    for (const other of [{ branch: "private" }, { remote: "fork" }, { head: "0".repeat(40) }]) {
      await expect(session.files.push({ expect: { ...seen, ...other } })).rejects.toMatchObject({ code: "changed" });
    }

    putProgram(remote.root, "hooks/pre-receive", "echo main is protected; echo ask an admin; exit 1");
    await expect(session.files.push()).rejects.toThrow(/main is protected.*ask an admin.*pre-receive hook declined/s);

    putProgram(remote.root, "hooks/pre-receive", "echo '  https://forge.example/pulls/new/main'");
    expect(await session.files.push({ expect: seen })).toMatchObject({
      branch: "main",
      remote: "origin",
      pullRequestUrl: "https://forge.example/pulls/new/main",
    });
    expect(remote.git("rev-parse", "main")).toBe(git("rev-parse", "main@{upstream}"));
    expect(await session.files.branch()).toMatchObject({ published: true, ahead: 0 });
  });

  test("never asks for a password", async () => {
    const { git, client } = await startProject();
    const server = createServer((_, response) => response.writeHead(401, { "www-authenticate": "Basic" }).end());
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const marker = newMarker();
    git("remote", "add", "origin", `http://127.0.0.1:${server.address().port}/repository`);
    git("config", "core.askPass", marker.program);
    process.env.SSH_ASKPASS = marker.program;
    await expect((await client.create()).files.push()).rejects.toThrow(/terminal prompts disabled/);
    expect(marker.take()).toBe(false);
  });
});

test.each([
  ["git@github.com:team/app.git", "https://github.com/team/app/compare/pier/a%23b?expand=1"],
  ["https://me:secret@GitHub.com/team/app/", "https://github.com/team/app/compare/pier/a%23b?expand=1"],
  ["git@github.com-work:team/app", "https://github.com/team/app/compare/pier/a%23b?expand=1"],
  [
    "ssh://git@gitlab.example.com:2222/group/sub/app.git",
    "https://gitlab.example.com/group/sub/app/-/merge_requests/new?merge_request%5Bsource_branch%5D=pier%2Fa%23b",
  ],
  ["git@bitbucket.org:team/app.git", "https://bitbucket.org/team/app/pull-requests/new?source=pier%2Fa%23b"],
  ["/srv/github/app.git", null],
  ["git@example.com:app.git", null],
])("the page for a pull request to %s", (remote, page) => {
  expect(pullRequestUrl(remote, "pier/a#b")).toBe(page);
});

test("an attached file reaches the agent by a path outside the project, and goes with the session", async () => {
  const { model, host, client } = await startProject();
  const session = await client.create();
  const data = new Uint8Array([0, 1, 255]);
  await ask(session, "", { files: [{ name: "../../notes\n.pdf", data }] });
  const [, path] = /^Attached file: (.*\/notes_\.pdf)$/.exec(textOfMessage(model.context.at(-1)));
  expect([path.startsWith(host.dataDir), new Uint8Array(readFileSync(path))]).toEqual([true, data]);
  await client.delete(session.id);
  await expect.poll(() => existsSync(path)).toBe(false);
});
