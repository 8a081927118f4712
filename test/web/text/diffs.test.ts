import { chmodSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createPatch } from "diff";
import { expect, test } from "vitest";
import { fileLines, patchLines, replacementLines } from "../../../client/web/text/diffs.ts";
import { changes, diff } from "../../../server/workspace/review/changes.ts";
import { newRepository, repositoryAt, untracked } from "../../server/workspace/repositories.ts";
import { put, temporaryDirectory } from "../../support/files.ts";

const SIGNS = { added: "+", removed: "-", note: "" };
const drawn = (lines) => lines.map(({ text, change }) => (SIGNS[change] ?? " ") + text);

test("a diff says in words what its lines cannot show", async () => {
  const { root, confine, commit, git } = newRepository();
  symlinkSync("old", join(root, "moved"));
  const inner = repositoryAt(join(root, "module"));
  git("init", "module");
  inner.commit({ a: "1" });
  const text = "one\n";
  commit({ linked: text, binary: "\0a", mode: text, end: text, crlf: text, gone: "", folder: text, signs: "-- a\n" });

  for (const name of ["linked", "moved", "gone", "folder"]) rmSync(join(root, name));
  for (const name of ["linked", "moved"]) symlinkSync("target", join(root, name));
  symlinkSync("a\n@@ -1 +1 @@", join(root, "new link"));
  chmodSync(join(root, "mode"), 0o755);
  inner.commit({ a: "2" });
  const edits = {
    binary: "\0b",
    end: "one",
    crlf: "one\r\n",
    empty: "",
    "folder/a": "a\n",
    signs: "++ b\n",
    blob: "\0",
  };
  for (const [name, content] of Object.entries(edits)) put(root, name, content);

  const expected = {
    linked: ["The file was replaced by a symbolic link.", "-one", "The link points to:", "+target"],
    moved: ["The symbolic link points somewhere else.", "-old", "+target"],
    "new link": ["A new symbolic link.", "+a", "+@@ -1 +1 @@"],
    binary: ["This binary file has changed."],
    blob: ["A new binary file."],
    mode: ["The file is now executable."],
    end: ["-one", "+one", "No newline at the end of the file."],
    crlf: ["Line endings changed from LF to CRLF.", "-one", "+one"],
    empty: ["A new file with nothing in it."],
    gone: ["The file with nothing in it was deleted."],
    folder: ["folder", "-one", "folder/a", "+a"],
    signs: ["--- a", "+++ b"],
    module: ["The submodule is at another commit.", expect.stringMatching(/^-Sub/), expect.stringMatching(/^\+Sub/)],
  };
  for (const [path, lines] of Object.entries(expected)) {
    expect(drawn(patchLines((await diff(confine, path)).patch)), path).toEqual(lines);
  }
});

test("so does a tool's card", () => {
  expect(drawn(patchLines(createPatch("f", "a", "a\n")))).toEqual(["-a", "No newline at the end of the file.", "+a"]);
  expect(drawn(replacementLines("a\r\n", "a\n"))).toEqual(["Line endings changed from CRLF to LF.", "-a", "+a"]);
  expect(drawn(replacementLines("a", "a\n"))).toEqual([" a", "The newline at the end is added."]);
  expect(drawn(fileLines(""))).toEqual(["The file is empty."]);
});

test("new files are counted, unless they are binary, long or links", async () => {
  const { root, confine } = newRepository();
  const files = { binary: "\0\n", empty: "", long: "\n".repeat(2 ** 20 + 1), open: "a\nb", two: "a\nb\n" };
  for (const [name, content] of Object.entries(files)) put(root, name, content);
  symlinkSync(put(temporaryDirectory(), "outside", "a\n"), join(root, "way out"));
  expect((await changes(confine)).files).toEqual([
    untracked("binary"),
    untracked("empty", 0),
    untracked("long"),
    untracked("open", 2),
    untracked("two", 2),
    untracked("way out"),
  ]);
});

test.each([
  [200, 201, "a\n"],
  [8, 9, "a".repeat(2 ** 20)],
])("counting stops after %i of %i files", async (counted, made, content) => {
  const { root, confine } = newRepository();
  for (let index = 0; index < made; index++) put(root, `file ${index}`, content);
  expect((await changes(confine)).files.filter(({ added }) => added === 1)).toHaveLength(counted);
});

test("a directory that git ignores is said to be", async () => {
  const { root, commit } = newRepository();
  commit({ ".gitignore": "build/\ncache/*\n" });
  const ignored = {};
  for (const name of ["build", "build/deep", "cache", "source"]) {
    put(root, `${name}/file`, "a\n");
    ignored[name] = (await changes(repositoryAt(join(root, name)).confine)).ignored;
  }
  expect(ignored).toEqual({ build: true, "build/deep": true, cache: true, source: undefined });
});
