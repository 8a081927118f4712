import * as fs from "node:fs";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../../protocol/limits.ts";
import { hasChangedSince, planRestore } from "../../../server/workspace/checkpoints/plan.ts";
import { pruneStore } from "../../../server/workspace/checkpoints/prune.ts";
import { restoreFiles } from "../../../server/workspace/checkpoints/restore.ts";
import { reversalsOf } from "../../../server/workspace/checkpoints/spans.ts";
import { takeCheckpoint } from "../../../server/workspace/checkpoints/take.ts";
import { put, temporaryDirectory } from "../../support/files.ts";
import { SOAKING } from "../../support/soak.ts";
import { contentsOf, modeOf } from "./directories.ts";
import { newMarker, newRepository, putProgram, repositoryAt } from "./repositories.ts";

function checkpointsOf(root, dataDir = undefined) {
  const place = { root, store: join(dataDir ?? temporaryDirectory(), "store"), dataDir };
  const take = async (options) => (await takeCheckpoint(place, options)).checkpoint;
  const plan = async (...spans) => planRestore(place, await reversalsOf(place.store, spans));
  return {
    place,
    plan,
    async turn(change) {
      const before = await take({ dropIgnored: true });
      change();
      return { before, after: await take() };
    },
    /** Resolves with the span that undoes it. */
    async reverse(...spans) {
      const { saved, files } = await plan(...spans);
      const free = files.filter(({ blocked }) => !blocked);
      expect(await restoreFiles(place, free)).toEqual([]);
      return { before: saved, after: await take() };
    },
  };
}

const makeLarge = (root, name) => fs.truncateSync(put(root, name, ""), LIMITS.checkpointFileBytes + 1);
const remove = (root, path) => fs.rmSync(join(root, path), { recursive: true, force: true });

describe("any sequence of covered changes", () => {
  const name = fc.constantFrom("a", "b", "-c d", ":é\n*");
  const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
  const content = fc.oneof(fc.constantFrom("", "one\r\n", "two\r\n", "$Id$\n"), fc.uint8Array({ maxLength: 20 }));
  const change = fc.oneof(
    fc.record({ write: path, content, mode: fc.constantFrom(0o644, 0o600, 0o755, 0o700, 0o664) }),
    fc.record({ link: path, target: fc.constantFrom("a", "b/a", "..", "/nowhere") }),
    fc.record({ move: path, to: path }),
    fc.record({ remove: path }),
  );
  const turns = fc.array(fc.array(change, { minLength: 1, maxLength: 6 }), { minLength: 2, maxLength: 4 });

  /** Makes real directories above `path`, in place of any file or link. */
  function clearWay(root, path) {
    if (!path.includes("/")) return join(root, path);
    const parent = clearWay(root, dirname(path));
    if (!fs.lstatSync(parent, { throwIfNoEntry: false })?.isDirectory()) {
      fs.rmSync(parent, { force: true });
      fs.mkdirSync(parent);
    }
    return join(root, path);
  }

  function apply(root, { write, content, mode, link, target, move, to, remove: removed }) {
    const file = clearWay(root, write ?? link ?? move ?? removed);
    const stats = fs.lstatSync(file, { throwIfNoEntry: false });
    if (move) {
      if (!stats) return;
      fs.renameSync(file, join(root, "moving"));
      clearWay(root, to);
      remove(root, to);
      return fs.renameSync(join(root, "moving"), join(root, to));
    }
    if (!(write && stats?.isFile())) fs.rmSync(file, { recursive: true, force: true });
    if (link) fs.symlinkSync(target, file);
    if (!write) return;
    fs.writeFileSync(file, content);
    fs.chmodSync(file, mode);
    // With the time set back, nothing but the content shows that the file has changed.
    fs.utimesSync(file, 1, 1);
  }

  test("rewinds exactly, widens no permission, and can be undone", async () => {
    const property = fc.asyncProperty(turns, fc.nat(), async (all, chosen) => {
      const root = temporaryDirectory();
      put(root, ".gitattributes", "* text=auto eol=lf ident\n");
      const { turn, reverse } = checkpointsOf(root);
      const history = [];
      for (const changes of all) {
        const contents = contentsOf(root, "");
        const files = Object.keys(contents).filter((path) => !contents[path].startsWith("→"));
        const modes = files.map((path) => Buffer.from(path, "latin1").toString()).map((p) => [p, modeOf(root, p)]);
        const span = await turn(() => {
          for (const one of changes) apply(root, one);
        });
        history.push({ contents, modes, span });
      }

      const last = contentsOf(root);
      const undone = history.slice(chosen % history.length);
      const rewind = await reverse(...undone.map(({ span }) => span));
      expect(contentsOf(root)).toEqual(undone[0].contents);
      for (const [path, mode] of undone[0].modes) {
        const key = Buffer.from(path).toString("latin1");
        if (last[key] !== undone[0].contents[key]) expect(modeOf(root, path) & ~mode).toBe(0);
      }
      await reverse(rewind);
      expect(contentsOf(root)).toEqual(last);
    });
    await fc.assert(property, { numRuns: SOAKING ? 1000 : 3 });
  });
});

test("a private file and its private directory come back private, even if they were made so a moment before", async () => {
  const root = temporaryDirectory();
  const { turn, reverse } = checkpointsOf(root);
  await turn(() => put(root, "keys/id", "secret"));
  fs.chmodSync(join(root, "keys/id"), 0o600);
  fs.chmodSync(join(root, "keys"), 0o700);
  await reverse(await turn(() => remove(root, "keys")));
  expect([modeOf(root, "keys"), modeOf(root, "keys/id")]).toEqual([0o700, 0o600]);
});

test("a name that is not UTF-8 comes back, and a directory that the turn made goes", async () => {
  const root = temporaryDirectory();
  const odd = Buffer.concat([Buffer.from(`${root}/`), Buffer.from([0xff])]);
  fs.writeFileSync(odd, "odd");
  const { turn, reverse } = checkpointsOf(root);
  const span = await turn(() => {
    fs.rmSync(odd);
    put(root, "new/deep/file", "");
  });
  await reverse(span);
  expect(fs.readdirSync(root, "latin1")).toEqual(["\xff"]);
});

test("the project's repository is neither changed nor obeyed, and its gc takes nothing away", async () => {
  const { root, git, commit } = newRepository();
  const marker = newMarker();
  commit({ "a.txt": "committed\r\n", ".gitattributes": "* filter=f text\n" });
  for (const key of ["filter.f.clean", "filter.f.smudge", "core.fsmonitor"]) git("config", key, marker.program);
  putProgram(root, ".git/hooks/post-index-change", marker.command);
  const repository = contentsOf(join(root, ".git"));

  const { turn, reverse } = checkpointsOf(root);
  const span = await turn(() => put(root, "a.txt", "changed"));
  await reverse(await reverse(span));
  expect(contentsOf(join(root, ".git"))).toEqual(repository);
  expect(marker.take()).toBe(false);

  remove(root, ".git");
  await reverse(span);
  expect(contentsOf(root)["a.txt"]).toBe("committed\r\n");
});

describe("ignored files", () => {
  test("are left alone, by every kind of rule, unless the repository tracks them", async () => {
    const { root: top, git, commit } = newRepository();
    commit({ ".gitignore": "/app/above\n*.lock\n", "app/.gitignore": "inside\n", "outside.txt": "1" });
    put(top, ".git/info/exclude", "excluded\n");
    put(process.env.HOME, ".config/git/ignore", "global\n");
    git("add", "--force", put(top, "app/tracked.lock", "1"));
    const root = join(top, "app");
    const ignored = { above: "2", inside: "2", excluded: "2", global: "2", "other.lock": "2" };

    const { turn, reverse } = checkpointsOf(root);
    const span = await turn(() => {
      for (const name of [...Object.keys(ignored), "tracked.lock", "untracked", "../outside.txt"]) put(root, name, "2");
    });
    await reverse(span);
    expect(contentsOf(root)).toEqual({ ...ignored, ".gitignore": "inside\n", "tracked.lock": "1" });
    expect(contentsOf(top)["outside.txt"]).toBe("2");
  });

  test("are not deleted because the turn removed the rule that ignored them", async () => {
    const { root, commit } = newRepository();
    commit({ ".gitignore": "\ufeff.env\r\nbuilt/\r\n" });
    for (const name of [".env", "built/out", "venv/lib", "notes"]) put(root, name, "mine");
    put(root, "venv/.gitignore", "*\n");
    put(root, ".git/info/exclude", "notes\n");
    const before = contentsOf(root);

    const { turn, reverse } = checkpointsOf(root);
    const span = await turn(() => {
      for (const name of [".gitignore", "venv/.gitignore", ".git/info/exclude"]) remove(root, name);
      put(root, ":new", "");
    });
    await reverse(span);
    expect(contentsOf(root)).toEqual(before);
  });

  test("stop being covered from the turn after the one that ignored them", async () => {
    const root = temporaryDirectory();
    put(root, "log", "1");
    const { turn, plan } = checkpointsOf(root);
    const ignoring = await turn(() => put(root, ".gitignore", "log"));
    const writing = await turn(() => put(root, "log", "2"));
    expect((await plan(ignoring, writing)).files.map(({ path }) => path)).toEqual([".gitignore"]);
  });

  test("include the data directory, and not a directory that an outer repository ignores", async () => {
    const { root: home, commit } = newRepository();
    commit({ ".gitignore": "/project\n" });
    const root = dirname(put(home, "project/a", "1"));
    const { turn, plan } = checkpointsOf(root, join(root, "data"));
    const span = await turn(() => ["a", "data/token"].map((name) => put(root, name, "2")));
    expect((await plan(span)).files.map(({ path }) => path)).toEqual(["a"]);
  });
});

test("a nested repository and a large file are named and never deleted, and a file that has grown is not saved", async () => {
  const root = temporaryDirectory();
  repositoryAt(dirname(put(root, "nested/file", "1"))).git("init");
  makeLarge(root, "shrinks");
  put(root, "grows", "small");
  const { place, turn, plan } = checkpointsOf(root);
  expect((await takeCheckpoint(place)).omitted).toEqual([
    ["nested/", "repository"],
    ["shrinks", "large"],
  ]);

  const span = await turn(() => {
    remove(root, "nested/.git");
    put(root, "shrinks", "small");
    makeLarge(root, "grows");
  });
  expect((await plan(span)).files).toMatchObject([{ path: "grows", unsaved: true }]);
});

test("a plan marks later changes, and is blocked by a link or a directory that somebody put in the way", async () => {
  const [root, outside] = [temporaryDirectory(), temporaryDirectory()];
  const names = ["between", "dir/file", "later", "now-a-dir", "untouched"];
  for (const name of names) put(root, name, "0");
  const { turn, plan, reverse } = checkpointsOf(root);
  const first = await turn(() => names.map((name) => put(root, name, "1")));
  put(root, "between", "mine");
  const second = await turn(() => put(root, "between", "2"));
  put(root, "later", "mine");
  for (const name of ["dir", "now-a-dir"]) remove(root, name);
  fs.symlinkSync(outside, join(root, "dir"));
  put(root, "now-a-dir/mine", "mine");

  const { files } = await plan(first, second);
  expect(files.filter(hasChangedSince).map(({ path }) => path)).toEqual(names.slice(0, -1));
  expect(files.filter(({ blocked }) => blocked).map(({ path }) => path)).toEqual(["dir/file", "now-a-dir"]);
  await reverse(first, second);
  expect([contentsOf(outside), contentsOf(root)["now-a-dir/mine"]]).toEqual([{}, "mine"]);
});

test("pruning frees what no wanted checkpoint holds, and the rest still rewinds", async () => {
  const root = dirname(put(newRepository().root, "app/a", "first"));
  const { place, turn, reverse } = checkpointsOf(root);
  const dropped = await turn(() => put(root, "a", crypto.getRandomValues(new Uint8Array(60_000))));
  put(root, "a", "second");
  const kept = await turn(() => put(root, "a", "third"));

  const whole = await pruneStore(place.store, [dropped.after, kept.before]);
  expect(await pruneStore(place.store, [kept.before])).toBeLessThan(whole - 60_000);
  await reverse(kept);
  expect(contentsOf(root)).toEqual({ a: "second" });
});

test.each([
  ["makes git track it", ({ git }) => git("add", "--force", ".env")],
  ["changes the user's own rules", () => put(process.env.HOME, ".config/git/ignore", "")],
  ["is under way while a preview saves it", ({ place }) => takeCheckpoint(place, { include: [".env"] })],
])("an ignored file is not deleted because the turn %s", async (_, reveal) => {
  const { root, git } = newRepository();
  put(process.env.HOME, ".config/git/ignore", ".env\n");
  put(root, ".env", "mine");
  const { place, plan } = checkpointsOf(root);
  const before = (await takeCheckpoint(place)).checkpoint;
  await reveal({ git, place });
  put(root, "new", "");
  const after = (await takeCheckpoint(place)).checkpoint;
  expect((await plan({ before, after })).files.map(({ path }) => path)).toEqual(["new"]);
});

test("permissions that a turn widened are narrowed again, and a read-only directory comes back read-only", async () => {
  const root = temporaryDirectory();
  fs.chmodSync(put(root, "key", "secret"), 0o600);
  fs.chmodSync(dirname(put(root, "fixed/file", "")), 0o555);
  const { turn, reverse } = checkpointsOf(root);
  const span = await turn(() => {
    for (const name of ["key", "fixed"]) fs.chmodSync(join(root, name), name === "key" ? 0o666 : 0o755);
    remove(root, "fixed");
  });
  await reverse(span);
  expect([modeOf(root, "key"), modeOf(root, "fixed")]).toEqual([0o600, 0o555]);
  fs.chmodSync(join(root, "fixed"), 0o755);
});

test.runIf(process.getuid() === 0)("a file that root restores keeps its owner and its group", async () => {
  const root = temporaryDirectory();
  fs.chownSync(put(root, "theirs", "1"), 1234, 2345);
  const { turn, reverse } = checkpointsOf(root);
  await reverse(await turn(() => put(root, "theirs", "2")));
  expect(fs.statSync(join(root, "theirs"))).toMatchObject({ uid: 1234, gid: 2345 });
});
