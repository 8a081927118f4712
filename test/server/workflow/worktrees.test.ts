import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { put, putInPi, temporaryDirectory } from "../../support/files.ts";
import { scriptModel, startServer } from "../../support/pier.ts";
import { noticesIn, startProject } from "../../support/projects.ts";
import { lines, until } from "../../support/views.ts";
import { contentsOf, modeOf } from "../workspace/directories.ts";
import { newMarker, newRepository, putProgram, repositoryAt } from "../workspace/repositories.ts";

const branchesOf = (git) => git("branch", "--format=%(refname:short)").trim().split("\n");
const worktreesOf = (git) => git("worktree", "list", "--porcelain").match(/^worktree /gm).length;

test("each session works on a branch of its own, and sees only its own changes, commits included", async () => {
  const { root, git, host, client, turn } = await startProject({ "app/a.txt": "one\n" });
  const options = { cwd: join(root, "app"), name: "Fix the log-in page!", worktree: true };
  const [one, two] = await Promise.all([client.create(options), client.create(options)]);
  expect(branchesOf(git)).toEqual(["main", "pier/fix-the-log-in-page", "pier/fix-the-log-in-page-2"]);
  const { cwd, worktree } = one.snapshot;
  expect([cwd, worktree]).toMatchObject([join(worktree.path, "app"), { repository: root, base: "main" }]);

  const prompt = await turn(one, "echo two > a.txt; git commit -qam work; touch b");
  await host.restart();
  const changed = async ({ files }) => (await files.changes({ since: "start" })).files.map(({ path }) => path);
  expect([await changed(one), await changed(two), git("status", "--porcelain")]).toEqual([["a.txt", "b"], [], ""]);
  expect((await one.files.read("a.txt")).size).toBe(4);
  await expect(one.files.read("../../../token")).rejects.toMatchObject({ code: "forbidden" });
  expect((await client.list()).sessions[0].worktree).toEqual(worktree);
  expect((await one.rewind(prompt, { files: true })).files).toBe(2);

  await host.restart({ workspaces: [temporaryDirectory()] });
  await expect(one.prompt("hello")).rejects.toMatchObject({ code: "bad_directory" });
});

test("a base, a name, a detached head, submodules and mistakes each end well or in a clear message", async () => {
  const { root, git, commit, host, client } = await startProject();
  git("tag", "v1");
  git("branch", "pier");
  const library = newRepository();
  library.commit({ file: "" });
  git("submodule", "add", library.root, "library");
  commit({ "a.txt": "two\n" });
  git("checkout", "--detach");

  const detached = await client.create({ worktree: { label: "Tâche 日本" } });
  expect(detached.snapshot.worktree).toMatchObject({
    branch: "pier-tâche-日本",
    base: git("rev-parse", "--short=7", "HEAD").trim(),
  });
  expect(noticesIn(detached)).toEqual([expect.stringContaining("git submodule update --init")]);
  const tagged = await client.create({ worktree: { base: "v1", branch: " fix/it " } });
  expect(contentsOf(tagged.snapshot.cwd)).toEqual({ "a.txt": "one\n" });
  expect((await client.branches()).branches).toContain("fix/it");

  const before = [branchesOf(git), worktreesOf(git), readdirSync(join(host.dataDir, "worktrees"))];
  for (const [options, message] of [
    [{ worktree: { branch: "main" } }, /already a branch named main/],
    [{ worktree: { branch: "fix" } }, /already a branch named fix\/it/],
    [{ worktree: { branch: "--force" } }, /does not allow/],
    [{ worktree: { branch: "a..b" } }, /does not allow/],
    [{ worktree: { base: "--all" } }, /no branch, tag or commit named --all/],
    [{ worktree: true, model: "no/such" }, /no\/such/],
  ]) {
    await expect(client.create(options)).rejects.toThrow(message);
  }
  expect([branchesOf(git), worktreesOf(git), readdirSync(join(host.dataDir, "worktrees"))]).toEqual(before);
  expect(existsSync(`${root}.worktrees`)).toBe(false);
});

test("a directory with no repository or no commit is refused, and a data directory inside the project is not used", async () => {
  await scriptModel();
  const root = join(temporaryDirectory(), "project");
  put(root, ".gitignore", "data");
  const client = await (await startServer({ workspaces: [root], dataDir: join(root, "data") })).connect();
  await expect(client.create({ worktree: true })).rejects.toThrow(/not in a git repository/);
  const { git, commit } = repositoryAt(root);
  git("init");
  expect((await client.branches()).problem).toMatch(/no commits yet/);
  commit({ a: "" });
  const { snapshot } = await client.create({ worktree: { branch: "task" } });
  expect([snapshot.cwd, snapshot.problem]).toEqual([`${root}.worktrees/project-task`, null]);
});

describe("a project's set-up", () => {
  const settings = (worktree) => `\ufeff${JSON.stringify({ pier: { worktree } })}\r\n`;

  test("runs in a trusted project, shows its output, and is over before the first run begins", async () => {
    const go = join(temporaryDirectory(), "go");
    const setup = `until [ -e ${go} ]; do sleep 0.02; done; cat .env`;
    const files = { ".gitignore": ".env*", ".pi/settings.json": settings({ copy: [".env*", "../outside"], setup }) };
    const { root, model, client } = await startProject(files);
    put(root, ".env", "SECRET=1");
    putInPi("trust.json", { [root]: true });

    const session = await client.create({ worktree: true });
    expect(session.snapshot.trust).toBe("trusted");
    await session.prompt("hello");
    await session.files.changes();
    expect(model.requests).toEqual([]);
    writeFileSync(go, "");
    await session.settled();
    expect(noticesIn(session)).toEqual(["Copied into the worktree: .env."]);
    expect(lines(session).slice(1, 3)).toEqual([`shell: ${setup}SECRET=1`, "user: hello"]);
  });

  test("waits for trust, and nothing that the repository names runs before it", async () => {
    const marker = newMarker();
    const files = { ".gitattributes": "* filter=a=b", ".pi/settings.json": settings({ setup: marker.command }) };
    const { root, git, client } = await startProject(files);
    git("config", "filter.a=b.smudge", marker.program);
    git("config", "filter.a=b.required", "true");
    putProgram(root, ".git/hooks/post-checkout", marker.command);
    putProgram(root, ".git/hooks/reference-transaction", marker.command);

    const session = await client.create({ worktree: true });
    expect([marker.take(), ...noticesIn(session)]).toEqual([
      false,
      expect.stringMatching(/filters \(a=b\).*until the project is trusted/),
    ]);

    await session.setTrust(true, { remember: true });
    await until(session, ({ items }) => items.at(-1).kind === "shell");
    expect(marker.take()).toBe(true);
    expect(JSON.parse(readFileSync(join(process.env.PI_CODING_AGENT_DIR, "trust.json"), "utf8"))).toEqual({
      [root]: true,
    });
    await session.setTrust(true);
    expect([session.view.live, session.view.items.length]).toEqual([[], 2]);
  });

  test("with a mistake is reported in the session", async () => {
    const { client } = await startProject({ ".pi/settings.json": settings({ copy: ".env" }) }, { approve: true });
    expect(noticesIn(await client.create({ worktree: true }))).toEqual([
      expect.stringMatching(/settings\.json has a mistake.*copy/),
    ]);
  });
});

test("a fork's worktree has the commits and the files of the point where it was forked", async () => {
  const { root, client, turn } = await startProject({ "a.txt": "0", "b.txt": "0" });
  const session = await client.create();
  await turn(session, "printf 1 > a.txt; git commit -qam first; rm b.txt; ln -s a.txt link");
  const reply = session.view.items.at(-1).id;
  put(root, "between", "mine");
  const second = await turn(session, "printf 2 > a.txt; git commit -qam second");

  const forkAt = async (point) => {
    const { cwd } = (await client.fork(session.id, { ...point, worktree: true })).snapshot;
    return [repositoryAt(cwd).git("log", "-1", "--format=%s").trim(), contentsOf(cwd)];
  };
  const afterFirst = { "a.txt": "1", link: "→ a.txt" };
  expect(await forkAt({ item: reply })).toEqual(["first", afterFirst]);
  expect(await forkAt({ item: second, before: true })).toEqual(["first", { ...afterFirst, between: "mine" }]);
  expect(await forkAt({})).toEqual(["second", contentsOf(root)]);
});

test("removing a worktree saves what is uncommitted, asks about the rest, and can be taken back", async () => {
  const { git, client, turn } = await startProject({ "a.txt": "0", "b.txt": "0", ".gitignore": "built" });
  const session = await client.create({ worktree: { branch: "task" } });
  const { cwd } = session.snapshot;
  await turn(session, "echo 1 > a.txt; git commit -qam work; rm b.txt; echo new > new.txt; mkdir built; touch built/x");
  const { "built/x": _ignored, ...saved } = contentsOf(cwd);
  await session.terminals.open();

  expect(await session.worktreeStatus()).toEqual({
    exists: true,
    uncommitted: { first: ["b.txt", "new.txt"], total: 2 },
    unmerged: 1,
    unsaved: { first: ["built/"], total: 1 },
  });
  await expect(session.removeWorktree()).rejects.toMatchObject({ code: "unsaved" });
  expect(await session.removeWorktree({ force: true })).toEqual({ saved: "task-saved" });
  expect([existsSync(cwd), worktreesOf(git), branchesOf(git)]).toEqual([false, 1, ["main", "task", "task-saved"]]);
  expect([session.snapshot.problem, session.snapshot.terminals]).toEqual([
    expect.stringMatching(/worktree has been removed/),
    undefined,
  ]);

  await session.restoreWorktree();
  expect([contentsOf(cwd), session.snapshot.problem]).toEqual([saved, null]);
});

test("a worktree that was removed by hand can be restored, or cleaned up with its unused branch", async () => {
  const { git, client, turn } = await startProject();
  const session = await client.create({ worktree: true });
  const { cwd } = session.snapshot;
  rmSync(cwd, { recursive: true });
  await expect(session.prompt("hello")).rejects.toThrow(/worktree has been removed/);
  await session.restoreWorktree();
  await turn(session, "cat a.txt");
  expect(lines(session)).toContain("tool: one");

  rmSync(cwd, { recursive: true });
  expect(await session.removeWorktree()).toEqual({ saved: null });
  expect([worktreesOf(git), branchesOf(git)]).toEqual([1, ["main"]]);
});

test("removal finds the work that git overlooks, and restoring keeps private files private", async () => {
  const { root, git, commit, client, turn } = await startProject({
    skipped: "0",
    assumed: "0",
    "lib/a": "",
    ".gitignore": ".env",
  });
  const library = newRepository();
  library.commit({ file: "" });
  git("submodule", "add", library.root, "module");
  commit({});
  put(root, ".env", "same");
  const session = await client.create({ worktree: true });
  const hide = "git update-index --skip-worktree skipped; git update-index --assume-unchanged assumed";
  await turn(
    session,
    `${hide}; printf 1 | tee skipped assumed key; chmod 600 key; printf same > .env; touch module/x; git init lib`,
  );

  expect((await session.worktreeStatus()).unsaved.first).toEqual(["module/", "lib/.git/"]);
  await session.removeWorktree({ force: true });
  await session.restoreWorktree();
  const { cwd } = session.snapshot;
  expect([contentsOf(cwd), modeOf(cwd, "key")]).toMatchObject([{ skipped: "1", assumed: "1", key: "1" }, 0o600]);
});

test("a shared worktree stays while a fork's command runs, and its name and record outlast its removal", async () => {
  const { host, client } = await startProject();
  const session = await client.create({ name: "fix", worktree: true });
  const fork = await client.fork(session.id);
  const { id } = await fork.shell("sleep 600");
  await expect(session.removeWorktree()).rejects.toMatchObject({ code: "busy" });
  expect((await session.worktreeStatus()).obstacle).toMatch(/^A `!` command is running/);
  await fork.abortShell(id);
  await until(fork, ({ live }) => live.length === 0);
  await session.removeWorktree();
  await client.delete(session.id);
  await host.restart();

  expect((await client.create({ name: "fix", worktree: true })).snapshot.worktree.branch).toBe("pier/fix-2");
  const namesake = await client.create({ worktree: { branch: "pier/fix" } });
  await expect(fork.restoreWorktree()).rejects.toThrow(/Another branch has been named pier\/fix/);
  await namesake.removeWorktree();
  await fork.restoreWorktree();
  expect(contentsOf(fork.snapshot.cwd)).toEqual({ "a.txt": "one\n" });
});

test("a trusted project's own filters run, and its worktree outlasts the linked checkout that it was made from", async () => {
  const { root, git, client } = await startProject(
    { ".gitattributes": "a filter=upper", a: "text" },
    { approve: true },
  );
  git("config", "filter.upper.smudge", "tr a-z A-Z");
  git("config", "filter.upper.clean", "tr A-Z a-z");
  git("worktree", "add", "linked");
  const session = await client.create({ cwd: join(root, "linked"), worktree: true });
  expect([contentsOf(session.snapshot.cwd).a, noticesIn(session)]).toEqual(["TEXT", []]);
  git("worktree", "remove", "linked");
  expect([await session.removeWorktree(), worktreesOf(git)]).toEqual([{ saved: null }, 1]);
});

test("a task over HTTP gets a branch that is named after its prompt", async () => {
  const { git, host } = await startProject();
  const request = { method: "POST", headers: { authorization: `Bearer ${host.token}` } };
  const response = await fetch(`${host.url}/api/tasks`, { ...request, body: '{"prompt":"Say hello","worktree":true}' });
  expect([await response.text(), branchesOf(git)]).toEqual(["echo: Say hello\n", ["main", "pier/say-hello"]]);
});
