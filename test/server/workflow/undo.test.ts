import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../../protocol/limits.ts";
import { WAIT_MS } from "../../../server/workflow/checkpoints/turns.ts";
import { put, temporaryDirectory } from "../../support/files.ts";
import { invite, startSession } from "../../support/pier.ts";
import { noticesIn, runTurn, startProject } from "../../support/projects.ts";
import { bash, gate, say } from "../../support/services/model.ts";
import { ask, lines } from "../../support/views.ts";
import { contentsOf } from "../workspace/directories.ts";
import { wrapGit } from "../workspace/repositories.ts";

const marks = ({ files }) => files.map(({ path, action, changedSince }) => [path, action, changedSince]);

test("a rewind takes back the session's files and conversation, leaves the rest, and can be undone", async () => {
  const { root, git, client, turn } = await startProject({ "a.txt": "0", "b.txt": "0", "mine.txt": "0" });
  const session = await client.create();
  const first = await turn(session, "printf 1 > a.txt; printf 1 > new.txt; git add -A; git commit -qm work");
  put(root, "mine.txt", "mine");
  await turn(session, "printf 2 > a.txt; rm b.txt");
  put(root, "new.txt", "edited");
  const [changed, conversation] = [contentsOf(root), lines(session)];

  const preview = await session.previewRewind(first);
  expect(marks(preview)).toEqual([
    ["new.txt", "delete", true],
    ["a.txt", "restore", false],
    ["b.txt", "restore", false],
  ]);
  expect(preview).toMatchObject({ commits: 1, turnsNotCovered: 0 });

  const rewound = await session.rewind(first, { expect: preview.digest, key: "once" });
  expect(contentsOf(root)).toEqual({ "a.txt": "0", "b.txt": "0", "mine.txt": "mine" });
  expect([lines(session), git("log", "-1", "--format=%s")]).toEqual([[], "work\n"]);

  put(root, "a.txt", "later");
  const repeated = await session.rewind(first, { expect: preview.digest, key: "once" });
  expect([repeated.id, repeated.files, contentsOf(root)["a.txt"]]).toEqual([rewound.id, 3, "later"]);

  expect(await session.restores()).toMatchObject([{ id: rewound.id, kind: "rewind", files: 3, conversation: true }]);
  await session.undo(rewound.id);
  expect([contentsOf(root), lines(session)]).toEqual([changed, conversation]);
});

test("without git, across a restart, the files and the conversation each go back alone", async () => {
  const { model, host, session } = await startSession();
  const root = host.workspace;
  await runTurn(model, session, "echo 1 > a");
  await ask(session, "only talk");
  const talk = session.view.items.at(-2).id;
  const last = await runTurn(model, session, "echo 2 > a; echo 2 > kept");
  await host.restart();

  await session.rewind(talk, { files: true, keep: ["kept"] });
  expect(contentsOf(root)).toEqual({ a: "1\n", kept: "2\n" });
  expect(noticesIn(session)).toEqual(["Owner rewound 1 file: a."]);

  await session.rewind(last, { conversation: true });
  expect([contentsOf(root).kept, lines(session).at(-1)]).toEqual(["2\n", "assistant: echo: only talk"]);
  await ask(session, "next");
  expect(JSON.stringify(model.context)).not.toContain("kept");
});

test("a steering prompt begins a turn of its own", async () => {
  const { root, model, client } = await startProject();
  const session = await client.create();
  const held = gate();
  model.reply(held, bash("touch first"));
  model.reply(bash("touch second"));
  model.reply(say("Done."));
  await session.prompt("one");
  await held.reached;
  const { id } = await session.steer("two");
  held.open();
  await session.settled();
  await session.rewind(id, { files: true });
  expect(Object.keys(contentsOf(root))).toEqual(["a.txt", "first"]);
});

test("a session that runs in the same directory is warned of, refuses a rewind, and puts the changes in doubt", async () => {
  const { root, model, client, turn } = await startProject({ "sub/a": "" });
  const [outer, inner] = [await client.create(), await client.create({ cwd: join(root, "sub") })];
  const held = gate();
  model.reply(bash("touch theirs"));
  model.reply(held, say("Done."));
  await inner.prompt("go");
  await held.reached;
  expect(inner.snapshot.othersRunning).toBeUndefined();

  const warnings = new Set();
  outer.subscribe(() => warnings.add(outer.snapshot.othersRunning));
  const prompt = await turn(outer, "touch ours");
  expect([warnings.has(1), outer.snapshot.othersRunning]).toEqual([true, undefined]);
  await expect(outer.rewind(prompt)).rejects.toMatchObject({ code: "busy" });
  expect([existsSync(join(root, "ours")), lines(outer).length]).toEqual([true, 4]);

  held.open();
  await inner.settled();
  expect((await outer.previewRewind(prompt)).files).toMatchObject([{ path: "ours", uncertain: true }]);
});

test("what is not covered is said once, and what cannot be saved or was not previewed is not replaced", async () => {
  const { root, client, turn } = await startProject();
  const session = await client.create();
  const grow = `truncate -s ${LIMITS.checkpointFileBytes + 1} a.txt`;
  const prompt = await turn(session, `git init -q nested; touch new; ${grow}`);
  await turn(session, "true");
  expect(noticesIn(session)).toEqual([
    expect.stringMatching(/a\.txt \(over 16 MiB\), nested\/ \(another repository\)/),
  ]);

  const { digest, files, pathsNotCovered } = await session.previewRewind(prompt);
  expect([files[0], pathsNotCovered]).toMatchObject([{ path: "a.txt", unsaved: true }, ["a.txt", "nested/"]]);
  await expect(session.rewind(prompt)).rejects.toMatchObject({
    code: "unsaved",
    message: expect.stringContaining("a.txt"),
  });
  put(root, "new", "typed since");
  await expect(session.rewind(prompt, { expect: digest, force: true })).rejects.toMatchObject({ code: "changed" });
  expect(readFileSync(join(root, "new"), "utf8")).toBe("typed since");

  await session.rewind(prompt, { force: true });
  expect(contentsOf(root)).toEqual({ "a.txt": "one\n" });
});

test("a directory's files are stored before the model asks for a tool, and what changes meanwhile is not the turn's", async () => {
  const { root, model, client } = await startProject({ "a.txt": "0" });
  const stored = join(temporaryDirectory(), "stored");
  wrapGit(`case "$*" in *write-tree) $git "$@" && echo > ${stored}; exit;; esac`);
  const session = await client.create();
  // The app loads the agent for this, before any prompt.
  await session.commands();
  const held = gate();
  model.reply(held, bash("printf 1 > b.txt"));
  await session.prompt("Go");
  await expect.poll(() => existsSync(stored)).toBe(true);

  put(root, "a.txt", "mine");
  held.open();
  await session.settled();
  await session.rewind(session.view.items[0].id);
  expect(contentsOf(root)).toEqual({ "a.txt": "mine" });
});

describe("the first tool goes ahead, with a notice, when its checkpoint", () => {
  test("is late", async () => {
    const { model, client, turn } = await startProject();
    const { firstTool } = WAIT_MS;
    onTestFinished(() => Object.assign(WAIT_MS, { firstTool }));
    WAIT_MS.firstTool = 50;
    // git waits until the tool has run.
    const ran = join(temporaryDirectory(), "ran");
    wrapGit(`case "$*" in *write-tree*) until [ -e ${ran} ]; do sleep 0.02; done;; esac`);
    const session = await client.create();
    const late = await turn(session, `touch uncovered ${ran}`);
    expect(noticesIn(session)).toEqual([expect.stringMatching(/No checkpoint was taken.*took longer/)]);
    await expect(session.rewind(late)).rejects.toMatchObject({ code: "not_found" });

    WAIT_MS.firstTool = firstTool;
    await runTurn(model, session, "touch covered");
    expect(await session.previewRewind(late)).toMatchObject({ files: [{ path: "covered" }], turnsNotCovered: 1 });
  });

  test("fails, and the same failure is told once", async () => {
    const { root, client, turn } = await startProject();
    wrapGit(`case "$*" in *write-tree*) echo "fatal: no space" >&2; exit 1;; esac`);
    const session = await client.create();
    await turn(session, "touch b");
    await turn(session, "touch c");
    expect(noticesIn(session)).toEqual([expect.stringMatching(/No checkpoint was taken.*no space/)]);
    expect(Object.keys(contentsOf(root))).toEqual(["a.txt", "b", "c"]);
  });
});

test("a discard saves the files first, and a rewind does not bring back what a person discarded", async () => {
  const { root, git, client, turn } = await startProject({ "a.txt": "0", "gone.txt": "0", ".gitignore": ".env" });
  const session = await client.create();
  const prompt = await turn(session, "touch agents");
  for (const name of ["a.txt", "new.txt", "staged.txt", ".env"]) put(root, name, "mine");
  rmSync(join(root, "gone.txt"));
  git("add", "staged.txt");
  const mine = contentsOf(root);

  const { id } = await session.files.discard(["a.txt", "gone.txt", "new.txt", "staged.txt", ".env"]);
  expect([git("status", "--porcelain"), contentsOf(root)[".env"]]).toEqual(["?? agents\n", "mine"]);
  expect(marks(await session.previewRewind(prompt))).toEqual([["agents", "delete", false]]);
  await session.undo(id);
  expect(contentsOf(root)).toEqual(mine);

  git("add", "a.txt");
  put(root, "a.txt", "newer");
  await expect(session.files.discard(["a.txt"])).rejects.toMatchObject({
    code: "unsaved",
    message: expect.stringContaining("staged version"),
  });
  await expect(session.files.discard(["../a.txt"])).rejects.toMatchObject({ code: "forbidden" });
});

test("a viewer cannot rewind, and deleting the last session of a directory drops its checkpoints", async () => {
  const { host, client, turn } = await startProject();
  const session = await client.create();
  const prompt = await turn(session, "touch b");
  const viewer = await invite({ client, session }, "viewer");
  await expect(viewer.session.previewRewind(prompt)).rejects.toMatchObject({ code: "forbidden" });

  const stores = () => readdirSync(join(host.dataDir, "checkpoints"));
  expect(stores()).toHaveLength(1);
  await client.delete(session.id);
  await expect.poll(stores).toEqual([]);
});

test("with checkpoints off, none is taken", async () => {
  const { host, client, turn } = await startProject(undefined, { checkpoints: false });
  const session = await client.create();
  const prompt = await turn(session, "touch b");
  expect([existsSync(join(host.dataDir, "checkpoints")), noticesIn(session)]).toEqual([false, []]);
  await expect(session.rewind(prompt)).rejects.toMatchObject({ code: "not_found" });
});

test("a discard that git refuses changes nothing, and leaves nothing to undo", async () => {
  const { root, client } = await startProject();
  const session = await client.create();
  for (const name of ["a.txt", "untracked", ".git/index.lock"]) put(root, name, "mine");
  await expect(session.files.discard(["a.txt", "untracked"])).rejects.toMatchObject({ code: "git_refused" });
  expect([contentsOf(root), await session.restores()]).toEqual([{ "a.txt": "mine", untracked: "mine" }, []]);
});

test("a person's shell puts a turn's changes in doubt, and what the turn removed unseen is named", async () => {
  const { root, git, model, client } = await startProject();
  git("init", "nested");
  const [session, other] = [await client.create(), await client.create()];
  const held = gate();
  model.reply(bash("rm -rf nested"));
  model.reply(held, say("Done."));
  const { id } = await session.prompt("go");
  await held.reached;
  await other.shell("touch theirs");
  await expect.poll(() => existsSync(join(root, "theirs"))).toBe(true);
  held.open();
  await session.settled();
  expect(await session.previewRewind(id)).toMatchObject({
    files: [{ path: "theirs", uncertain: true }],
    pathsNotCovered: ["nested/"],
  });
  expect(noticesIn(session)).toEqual([expect.stringContaining("nested/")]);
});
