import { linkSync, mkdirSync, rmSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { opendir } from "node:fs/promises";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { LIMITS } from "../../../protocol/limits.ts";
import { Workspaces } from "../../../server/access/workspaces.ts";
import { completePath } from "../../../server/workspace/completion.ts";
import { Confine } from "../../../server/workspace/confine.ts";
import { browse, listFiles } from "../../../server/workspace/listing.ts";
import { changes, diff } from "../../../server/workspace/review/changes.ts";
import { Shortlist } from "../../../server/workspace/shortlist.ts";
import { put, temporaryDirectory } from "../../support/files.ts";
import { newRepository } from "./repositories.ts";

vi.mock("node:fs/promises", async (original) => {
  const real = await original();
  return { ...real, opendir: vi.fn(real.opendir) };
});

const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

/** Hard links are much quicker to make than files. */
function fill(root, names) {
  const source = put(temporaryDirectory(), "source", "line\n");
  for (const name of names) linkSync(source, join(root, name));
}

test("a shortlist is the start of a stable sort", () => {
  const byKey = (a, b) => a.key - b.key;
  const property = fc.property(
    fc.array(fc.nat(9), { size: "medium" }),
    fc.integer({ min: 1, max: 8 }),
    (keys, limit) => {
      const items = keys.map((key, index) => ({ key, index }));
      const shortlist = new Shortlist(limit, byKey);
      for (const item of items) shortlist.add(item);
      expect(shortlist.sorted()).toEqual(items.toSorted(byKey).slice(0, limit));
      expect(shortlist.truncated).toBe(items.length > limit);
    },
  );
  fc.assert(property);
});

test("a shortlist compares most items once", () => {
  let comparisons = 0;
  const shortlist = new Shortlist(30, (a, b) => {
    comparisons++;
    return a - b;
  });
  for (let index = 1; index <= 100_000; index++) shortlist.add((index * 7919) % 100_003);
  expect(comparisons).toBeLessThan(110_000);
});

test("a large directory is read once while somebody types, and again when it changes", async () => {
  const root = temporaryDirectory();
  const confine = new Confine(root, undefined);
  fill(root, numbered("file-", 6000));
  const reads = () => opendir.mock.calls.filter(([path]) => path === root).length;
  vi.useFakeTimers({ toFake: ["Date"], now: statSync(root).ctimeMs });
  onTestFinished(() => vi.useRealTimers());

  // So soon after a change, another might leave the directory's time stamp as it is.
  const { entries, truncated } = await listFiles(confine, ".");
  expect([entries.map(({ name }) => name), truncated]).toEqual([numbered("file-", LIMITS.fileEntries), true]);
  expect(await completePath(confine, "F")).toEqual(numbered("file-", LIMITS.completions));
  expect(reads()).toBe(2);

  vi.setSystemTime(Date.now() + 60_000);
  for (const text of ["fi", "fil", "file"]) await completePath(confine, text);
  expect(await completePath(confine, "le-599")).toEqual(["file-599", ...numbered("file-599", 10)]);
  expect(reads()).toBe(3);

  rmSync(join(root, "file-0"));
  utimesSync(root, 1, 1);
  expect((await completePath(confine, "file"))[0]).toBe("file-1");
});

test("browsing gives the first directories and links to them, however many files come before", async () => {
  const root = temporaryDirectory();
  fill(root, numbered("a", 2100));
  mkdirSync(join(root, "b"));
  for (const name of numbered("c", LIMITS.fileEntries - 1)) symlinkSync("b", join(root, name));
  symlinkSync("a0", join(root, "d"));
  const workspaces = await Workspaces.open([root]);
  const directories = ["b", ...numbered("c", LIMITS.fileEntries - 1)].map((name) => join(root, name));
  expect(await browse(workspaces, root)).toMatchObject({ directories, truncated: false });
  mkdirSync(join(root, "e"));
  expect(await browse(workspaces, root)).toMatchObject({ directories, truncated: true });
});

test("the first of many changes are listed in order, and the best of many paths are suggested", async () => {
  const { root, confine, commit } = newRepository();
  const names = numbered(`${"文".repeat(20)}-`, 5000);
  const deleted = new Set(names.filter((_, index) => index % 2 === 0));
  fill(root, deleted);
  commit({ "a/long/way/down/to/the/file/which/is/named/-499": "" });
  for (const name of deleted) rmSync(join(root, name));
  fill(
    root,
    names.filter((name) => !deleted.has(name)),
  );

  const { files, truncated } = await changes(confine);
  const expected = names.toSorted().slice(0, LIMITS.fileEntries);
  expect(files.map(({ path, status }) => [path, status])).toEqual(
    expected.map((name) => [name, deleted.has(name) ? "deleted" : "untracked"]),
  );
  expect(truncated).toBe(true);
  expect((await completePath(confine, "-499")).slice(0, 3)).toEqual([
    "a/long/way/down/to/the/file/which/is/named/-499",
    names[499],
    names[4991],
  ]);
});

test("a diff shows the first hundred untracked files, and says that there are more", async () => {
  const { root, confine } = newRepository();
  fill(root, numbered("file-", 101));
  const { patch, truncated } = await diff(confine, ".");
  expect([patch.match(/^\+line$/gm).length, truncated]).toEqual([100, true]);
});
