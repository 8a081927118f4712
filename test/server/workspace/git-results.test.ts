import { chmodSync, mkdirSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { completePath } from "../../../server/workspace/completion.ts";
import { Confine } from "../../../server/workspace/confine.ts";
import { changes, diff } from "../../../server/workspace/review/changes.ts";
import { PIXEL, put, temporaryDirectory } from "../../support/files.ts";
import { modified, newMarker, newRepository, repositoryAt, untracked, wrapGit } from "./repositories.ts";

const listed = async (confine) => (await changes(confine)).files;
const patchOf = async (confine, path = ".") => (await diff(confine, path)).patch;

describe("a file whose time stamp alone changed is not modified", () => {
  test("if it is binary, or was changed in the index and then put back", async () => {
    const { root, confine, git, commit, touch } = newRepository();
    commit({ "touched.png": PIXEL, "restored.png": PIXEL, "edited.png": PIXEL });
    put(root, "restored.png", "\0");
    git("add", ".");
    put(root, "restored.png", PIXEL);
    put(root, "edited.png", PIXEL.toReversed());
    touch("touched.png", "restored.png");
    expect(await listed(confine)).toEqual([modified("edited.png", null, null)]);
    expect((await patchOf(confine)).match(/^diff .*/gm)).toEqual(["diff --git a/edited.png b/edited.png"]);
  });

  test("under the repository's filter, which is not run", async () => {
    const { root, git, commit, touch } = newRepository();
    const marker = newMarker();
    git("config", "filter.x.clean", `${marker.command}; sed s/secret/-/`);
    const names = ["touched 文\n", "longer", "staged", "executable"].map((name) => `app/${name}`);
    const files = Object.fromEntries(names.map((name) => [name, "secret\n"]));
    commit({ ...files, ".gitattributes": "* filter=x\n", "app/left-alone": "one\n" });
    put(root, "app/staged", "secret\nmore\n");
    git("add", ".");
    put(root, "app/longer", "secret\nmore\n");
    put(root, "app/left-alone", "two\n");
    chmodSync(join(root, "app/executable"), 0o755);
    touch(...names);
    marker.take();

    const { confine } = repositoryAt(join(root, "app"));
    const found = await listed(confine);
    expect(found.map(({ path }) => path)).toEqual(["executable", "left-alone", "longer", "staged"]);
    expect(found.at(-1)).toEqual(modified("staged", 1, 0));
    expect((await changes(confine)).unchecked).toContain("touched 文\n");
    expect([await patchOf(confine, "touched 文\n"), marker.take()]).toEqual(["", false]);
  });

  test("under the user's filter, which is run even if the repository names another in its place", async () => {
    const { root, confine, git, commit, touch } = newRepository();
    const included = put(process.env.HOME, "work", '[filter "x"]\nclean = "sed \\"s/secret/-/\\""\n');
    git("config", "--global", `includeIf.gitdir:${root}/.path`, included);
    commit({ ".gitattributes": "* filter=x\n", touched: "secret\n", edited: "secret\n" });
    git("config", "filter.x.clean", "false");
    put(root, "edited", "secret\nmore\n");
    touch("touched");
    expect(await listed(confine)).toEqual([modified("edited", 1, 0)]);
  });
});

test("an edit is seen although it has the size and the time stamp that the index records", async () => {
  const { root, confine, git, commit, touch } = newRepository();
  git("config", "core.trustCtime", "false");
  put(root, "file", "one\n");
  touch("file");
  commit({});
  put(root, "file", "two\n");
  touch("file");
  // As if the index was written in the same instant.
  utimesSync(join(root, ".git/index"), 1, 1);
  expect(await listed(confine)).toEqual([modified("file", 1, 1)]);
});

test.each(["--local", "--global"])("%s settings do not change the form of the answers", async (scope) => {
  const { root, git, commit } = newRepository();
  commit({ "app/文 a": "1\n\n2\n\n3\n", "app/old": "moved\n" });
  put(root, "app/文 a", "1\n\ntwo\n\n3\n");
  git("mv", "app/old", "app/moved");
  put(root, "app/new", "new\n");
  const { confine } = repositoryAt(join(root, "app"));
  const plain = [await listed(confine), await patchOf(confine)];
  expect(plain[1]).toContain("@@ -1,5 +1,5 @@\n 1\n \n-2\n+two\n \n 3\n");
  expect(plain[1]).toContain("+++ b/new\n");

  const settings = {
    "diff.suppressBlankEmpty": "true",
    "diff.context": "0",
    "diff.noprefix": "true",
    "diff.mnemonicPrefix": "true",
    "diff.srcPrefix": "x/",
    "diff.relative": "true",
    "diff.renames": "copies",
    "diff.orderFile": "missing",
    "diff.autoRefreshIndex": "false",
    "color.ui": "always",
    "color.diff": "always",
    "core.quotePath": "true",
  };
  for (const setting of Object.entries(settings)) git("config", scope, ...setting);
  expect([await listed(confine), await patchOf(confine)]).toEqual(plain);
});

test("the repository's settings for line ends, modes and ignored files still apply", async () => {
  const { root, confine, git, commit, touch } = newRepository();
  git("config", "core.autocrlf", "true");
  git("config", "core.fileMode", "false");
  git("config", "core.excludesFile", put(temporaryDirectory(), 'ig"no\\re 文', "*.log\n"));
  put(root, ".git/info/exclude", "*.tmp\n");
  commit({ lines: "one\r\n" });
  chmodSync(join(root, "lines"), 0o755);
  touch("lines");
  for (const name of ["a.log", "a.tmp", ":1\t2\tname"]) put(root, name, "");
  git("add", "./:1\t2\tname");
  expect(await listed(confine)).toEqual([{ path: ":1\t2\tname", status: "added", added: 0, removed: 0 }]);
});

const LAYOUTS = {
  "a linked working tree with a newline in its path": ({ git }) => {
    const root = join(temporaryDirectory(), "a\nb");
    git("worktree", "add", "--detach", root);
    return root;
  },
  "a git directory elsewhere": ({ root, git }) => {
    git("init", "--separate-git-dir", join(temporaryDirectory(), "store"));
    return root;
  },
  "a split index": ({ root, git }) => {
    git("update-index", "--split-index");
    return root;
  },
  "a shallow clone that borrows objects": ({ root, git, commit }) => {
    commit({ "far/other": "" });
    const clone = temporaryDirectory();
    git("clone", "--depth=1", "--reference", root, `file://${root}`, clone);
    return clone;
  },
  "a sparse partial clone": ({ root, git }) => {
    git("config", "uploadpack.allowFilter", "true");
    const clone = repositoryAt(temporaryDirectory());
    clone.git("clone", "--sparse", "--filter=blob:none", `file://${root}`, ".");
    clone.git("sparse-checkout", "init", "--cone", "--sparse-index");
    return clone.root;
  },
  "SHA-256": () => {
    const { root, commit } = newRepository("--object-format=sha256");
    commit({ notes: "one\n" });
    return root;
  },
};

test.each(Object.keys(LAYOUTS))("changes are found with %s", async (layout) => {
  const first = newRepository();
  first.commit({ notes: "one\n", "far/away": "text\n" });
  const { root, confine } = repositoryAt(LAYOUTS[layout](first));
  put(root, "notes", "one\nmore\n");
  put(root, "new", "");
  expect(await listed(confine)).toEqual([untracked("new", 0), modified("notes", 1, 0)]);
});

test("a folder that became a link to outside shows nothing of what is there", async () => {
  const { root, confine, commit } = newRepository();
  commit({ "folder/file": "inside\n" });
  const outside = temporaryDirectory();
  put(outside, "file", "secret\n");
  put(outside, "deeper/other", "secret\n");
  rmSync(join(root, "folder"), { recursive: true });
  symlinkSync(outside, join(root, "folder"));
  for (const path of [".", "folder/file", "folder/deeper", "folder/deeper/other"]) {
    expect(await patchOf(confine, path), path).not.toContain("secret");
  }
});

describe("a failure names its cause", () => {
  const branchOf = (git) => `.git/${git("symbolic-ref", "HEAD").trim()}`;
  const FAULTS = {
    "a missing directory": [({ root }) => rmSync(root, { recursive: true }), /Cannot read .*: it does not exist/],
    "a damaged index": [({ root }) => put(root, ".git/index", "x".repeat(100)), /bad signature.*index file corrupt/],
    "a damaged HEAD": [({ root }) => put(root, ".git/HEAD", "x"), /repository in \.git is damaged/],
    "a damaged branch": [({ root, git }) => put(root, branchOf(git), "x"), /branch that HEAD names is damaged/],
    "a lost commit": [({ root, git }) => put(root, branchOf(git), "1".repeat(40)), /bad object 1{40}$/],
    "a damaged configuration": [({ root }) => put(root, ".git/config", "["), /bad config line/],
    "a git directory that has gone": [
      ({ root }) => {
        rmSync(join(root, ".git"), { recursive: true });
        put(root, ".git", `gitdir: ${root}/gone\n`);
      },
      /not a git repository: |does not point to a valid repository/,
    ],
    "another user's repository": [() => wrapGit("export GIT_TEST_ASSUME_DIFFERENT_OWNER=1"), /dubious ownership/],
    "a git that is killed": [() => wrapGit("kill -KILL $$"), /ended by SIGKILL/],
    "a git that fails in silence": [() => wrapGit("exit 3"), /exited with status 3/],
    "an error after warnings": [
      () => wrapGit("printf 'warning: a\\nfatal: b\\nhint: c\\n' >&2; exit 1"),
      /: fatal: b$/,
    ],
    "no git": [() => vi.stubEnv("PATH", temporaryDirectory()), /it is not installed/],
    "no temporary folder": [({ root }) => vi.stubEnv("TMPDIR", join(root, "none")), /temporary copy.*ENOENT/],
  };

  test.each(Object.keys(FAULTS))("%s", async (name) => {
    onTestFinished(() => vi.unstubAllEnvs());
    const repository = newRepository();
    repository.commit({ notes: "one\n" });
    const [cause, message] = FAULTS[name];
    cause(repository);
    await expect(changes(repository.confine)).rejects.toThrow(message);
    await expect(diff(repository.confine, ".")).rejects.toThrow(message);
  });

  // Nothing is unreadable to root.
  test.skipIf(process.getuid() === 0).each([0o000, 0o100])("an unreadable directory, of mode %i", async (mode) => {
    const { root, confine } = newRepository();
    chmodSync(root, mode);
    onTestFinished(() => chmodSync(root, 0o700));
    await expect(changes(confine)).rejects.toThrow(/permission is denied/);
  });

  test("a git that never ends", async () => {
    const { confine } = newRepository();
    const marker = newMarker();
    wrapGit(`${marker.command}; exec tail -f /dev/null`);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    const refused = expect(changes(confine)).rejects.toThrow(/took longer than 15 s/);
    await vi.waitUntil(() => marker.take(), { timeout: 30_000 });
    vi.runOnlyPendingTimers();
    await refused;
  });

  test("but an empty .git is no repository, and completion does without a damaged one", async () => {
    const root = temporaryDirectory();
    const confine = new Confine(root, undefined);
    put(root, "src/notes", "");
    mkdirSync(join(root, ".git"));
    expect((await changes(confine)).repository).toBe(false);
    put(root, ".git/HEAD", "x");
    expect(await completePath(confine, "otes")).toEqual(["src/notes"]);
  });
});
