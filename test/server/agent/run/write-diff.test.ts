import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { patchOfWrite } from "../../../../server/agent/run/write-diff.ts";
import { put, temporaryDirectory } from "../../../support/files.ts";

function start() {
  const outside = temporaryDirectory();
  const root = join(outside, "app");
  put(outside, "secret.txt", "secret\n");
  put(root, "src/main.ts", "old\n");
  put(root, "data/token", "secret\n");
  symlinkSync("..", join(root, "up"));
  symlinkSync("../secret.txt", join(root, "shortcut"));
  symlinkSync("src", join(root, "source"));
  symlinkSync("data", join(root, "alias"));
  symlinkSync("app", join(outside, "link"));
  const patch = (path, cwd = root) => patchOfWrite(cwd, { path, content: "new\n" }, join(outside, "link/data"));
  return { outside, patch };
}

test("a write shows what it replaces inside the directory, through links too", async () => {
  const { outside, patch } = start();
  for (const path of ["src/main.ts", "source/main.ts", "up/app/src/main.ts"]) {
    expect(await patch(path), path).toContain("-old\n+new\n");
  }
  expect(await patch("src/main.ts", join(outside, "link"))).toContain("-old\n+new\n");
  // pi takes the path as it is written, so this is a new file.
  expect(await patch("@src/main.ts")).toContain("@@ -0,0 +1,1 @@\n+new\n");
  expect(await patch("source/not/yet/made.ts")).toContain("@@ -0,0 +1,1 @@\n+new\n");
});

test("a write shows nothing of a file outside the directory, or in the data directory", async () => {
  const { patch } = start();
  for (const path of ["../secret.txt", "up/secret.txt", "up/not/made", "shortcut", "data/token", "alias/token"]) {
    expect(await patch(path), path).toBeUndefined();
  }
});
