/** Real git repositories, and a marker file that shows whether a program was run. */

import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { Confine } from "../../../server/workspace/confine.ts";
import { put, temporaryDirectory } from "../../support/files.ts";

const IDENTITY = ["-c", "user.name=t", "-c", "user.email=t@t", "-c", "protocol.file.allow=always"];

export function repositoryAt(root) {
  const git = (...args) => execFileSync("git", [...IDENTITY, ...args], { cwd: root, stdio: "pipe", encoding: "utf8" });
  return {
    root,
    git,
    confine: new Confine(root, undefined),
    /** For a command that may fail after it has run the marker's program. */
    tryGit: (...args) => spawnSync("git", args, { cwd: root }),
    commit(files) {
      for (const [name, content] of Object.entries(files)) put(root, name, content);
      git("add", ".");
      git("commit", "-m", "commit");
    },
    touch(...names) {
      for (const name of names) utimesSync(join(root, name), 1, 1);
    },
  };
}

export function newRepository(...options) {
  const repository = repositoryAt(temporaryDirectory());
  repository.git("init", ...options);
  return repository;
}

export function putProgram(directory, name, script) {
  const path = put(directory, name, `#!/bin/sh\n${script}\n`);
  chmodSync(path, 0o755);
  return path;
}

export function newMarker() {
  const directory = temporaryDirectory();
  const path = join(directory, "ran");
  return {
    /** A line of shell that leaves the marker. */
    command: `echo >${path}`,
    /** The same as a program, which then fails. */
    program: putProgram(directory, "mark", `echo >${path}; exit 1`),
    /** Whether it was left since the last call. */
    take() {
      const ran = existsSync(path);
      rmSync(path, { force: true });
      return ran;
    },
  };
}

/** Puts a shell script before git. It finds the real one in `$git`. */
export function wrapGit(script) {
  const real = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
  const directory = temporaryDirectory();
  putProgram(directory, "git", `git=${real}\n${script}\nexec $git "$@"`);
  prependToPath(directory);
}

export function prependToPath(entry) {
  const { PATH } = process.env;
  process.env.PATH = `${entry}:${PATH}`;
  onTestFinished(() => {
    process.env.PATH = PATH;
  });
}

export const modified = (path, added, removed) => ({ path, status: "modified", added, removed });
export const untracked = (path, added = null) => ({
  path,
  status: "untracked",
  added,
  removed: added === null ? null : 0,
});
