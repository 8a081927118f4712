import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { put, temporaryDirectory } from "../../support/files.ts";
import { startServer } from "../../support/pier.ts";

/** A session in the folder "app" of a workspace, with a secret beside that folder. */
async function start(options = () => ({})) {
  const workspace = temporaryDirectory();
  const root = join(workspace, "app");
  put(workspace, "secret.txt", "secret\n");
  put(root, "src/main.ts", "one\ntwo\n");
  const client = await (await startServer({ workspaces: [workspace], ...options(root) })).connect();
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@t", ...args], { cwd: workspace, stdio: "pipe" });
  return { workspace, root, client, git, files: (await client.create({ cwd: root })).files };
}

test("files are listed, and read in chunks", async () => {
  const { root, files } = await start();
  const big = Uint8Array.from({ length: 300_000 }, (_, index) => index % 251);
  put(root, "big 文件.bin", big);
  symlinkSync("src", join(root, "link"));
  expect((await files.list()).entries).toEqual([
    { name: "link", kind: "directory" },
    { name: "src", kind: "directory" },
    { name: "big 文件.bin", kind: "file" },
  ]);
  expect(Buffer.compare((await files.read("big 文件.bin")).data, big)).toBe(0);
  expect(await files.read("link/main.ts", { offset: 4, length: 2 })).toEqual({
    data: new Uint8Array([116, 119]),
    size: 8,
  });
  await expect(files.read("src")).rejects.toThrow(/not a plain file/);
  await expect(files.list("src/main.ts")).rejects.toThrow(/not a directory/);
});

test("nothing outside the session's directory is reached, by a path or by a link, nor the data directory inside", async () => {
  const { workspace, root, files } = await start((root) => ({ dataDir: join(root, "data") }));
  symlinkSync(workspace, join(root, "up"));
  symlinkSync(join(workspace, "secret.txt"), join(root, "shortcut"));
  symlinkSync("data", join(root, "alias"));
  execFileSync("mkfifo", [join(root, "pipe")]);

  const refusal = { code: expect.stringMatching(/^(forbidden|not_found)$/) };
  for (const path of [
    "../secret.txt",
    join(workspace, "secret.txt"),
    "up/secret.txt",
    "shortcut",
    "data/token",
    "alias/token",
    "a\0",
  ]) {
    await expect(files.read(path), path).rejects.toMatchObject(refusal);
  }
  for (const path of ["..", "up", "data", "/"]) await expect(files.list(path), path).rejects.toMatchObject(refusal);
  for (const text of ["../", "up/", "up/sec", "secret", "data/", "token"])
    expect(await files.complete(text), text).toEqual([]);
  await expect(files.read("pipe")).rejects.toThrow(/not a plain file/);
});

test("a path is completed from its start or from any part, leaving out what git ignores", async () => {
  const { root, git, files } = await start();
  put(root, "build/main.js", "");
  put(root, ".gitignore", "build\n");
  expect(await files.complete("")).toEqual(["build/", "src/"]);
  expect(await files.complete("src/M")).toEqual(["src/main.ts"]);
  expect(await files.complete("main")).toEqual(["src/main.ts", "build/main.js"]);
  git("init");
  expect(await files.complete("main")).toEqual(["src/main.ts"]);
});

test("the diff covers the working tree inside the session's directory, and only that", async () => {
  const { workspace, root, git, files } = await start();
  expect(await files.changes()).toEqual({ repository: false, files: [], truncated: false });
  put(root, "gone.txt", "gone\n");
  put(root, "touched.txt", "same\n");
  git("init");
  git("add", ".");
  expect((await files.diff("gone.txt")).patch).toContain("+gone");
  git("commit", "-m", "first");

  put(workspace, "secret.txt", "changed secret\n");
  put(root, "src/main.ts", "one\n2\n3\n");
  put(root, "--output=新 file", "new\n");
  symlinkSync("../secret.txt", join(root, "shortcut"));
  rmSync(join(root, "gone.txt"));
  utimesSync(join(root, "touched.txt"), 1, 1);
  expect((await files.changes()).files).toEqual([
    { path: "--output=新 file", status: "untracked", added: 1, removed: 0 },
    { path: "gone.txt", status: "deleted", added: 0, removed: 1 },
    { path: "shortcut", status: "untracked", added: null, removed: null },
    { path: "src/main.ts", status: "modified", added: 2, removed: 1 },
  ]);
  const { patch } = await files.diff();
  expect(patch).toMatch(/-gone.*\+\+\+ b\/src\/main\.ts.*\+2.*\+new/s);
  expect(patch).not.toContain("changed secret");
  expect((await files.diff(":(top)secret.txt")).patch).toBe("");
  await expect(files.diff("../secret.txt")).rejects.toMatchObject({ code: "forbidden" });

  put(root, "src/main.ts", "line\n".repeat(300_000));
  expect((await files.diff("src")).truncated).toBe(true);
});

test("a diff leaves out the data directory, and shows a link without following it", async () => {
  const { workspace, root, git, files } = await start((root) => ({ dataDir: join(root, "data") }));
  git("init");
  git("add", "app/data");
  put(workspace, "out/null", "outside");
  symlinkSync("../out", join(root, "link"));
  expect((await files.changes()).files.map(({ path }) => path)).toEqual(["link", "src/main.ts"]);
  const { patch } = await files.diff();
  expect([patch.includes("+../out\n"), /outside|token/.test(patch)]).toEqual([true, false]);
});

test("a diff runs none of the programs that a repository names, and leaves its index alone", async () => {
  const { workspace, root, git, files } = await start();
  git("init");
  git("add", ".");
  git("commit", "-m", "first");
  const marker = join(workspace, "ran");
  for (const name of ["core.fsmonitor", "diff.external", "diff.x.textconv", "filter.x.clean"])
    git("config", name, `touch ${marker}; :`);
  put(root, ".gitattributes", "* diff=x filter=x\n");
  put(root, "src/main.ts", "changed\n");
  const index = readFileSync(join(workspace, ".git/index"));
  await files.changes();
  expect((await files.diff()).patch).toContain("+changed");
  expect([existsSync(marker), readFileSync(join(workspace, ".git/index"))]).toEqual([false, index]);
});

test("the owner browses the workspaces, and no further", async () => {
  const { workspace, root, client } = await start();
  mkdirSync(join(root, "docs"));
  symlinkSync(temporaryDirectory(), join(root, "away"));
  expect((await client.browse()).directories).toEqual([workspace]);
  expect(await client.browse(workspace)).toMatchObject({ parent: null, directories: [root] });
  expect(await client.browse("app/")).toMatchObject({
    path: root,
    parent: workspace,
    directories: [join(root, "docs"), join(root, "src")],
  });
  await expect(client.browse("..")).rejects.toMatchObject({ code: "bad_directory" });
});
