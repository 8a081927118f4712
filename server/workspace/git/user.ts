/**
 * Runs git as the user would, with their identity, hooks, filters and remotes. This is only for what a person has asked
 * to have changed. Reading goes through `Repository`, which runs nothing that a repository names.
 */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { lastBytes } from "../../../protocol/text.ts";
import { gitFailed } from "./process.ts";

/** A hook may run a project's whole test suite. */
const TIMEOUT_MS = 10 * 60_000;
/** How long git has to remove its lock files, once it is told to stop. */
const STOP_MS = 2000;
/** A hook can leave a process behind that keeps git's output open. */
const DRAIN_MS = 500;

/** These would point git at another repository, or let a program ask for a password on the server's screen. */
const WITHHELD =
  /^(GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|\w+_PATHSPECS)|(WAYLAND_)?DISPLAY|GPG_TTY)$/;

const NEVER_ASK = {
  GIT_TERMINAL_PROMPT: "0",
  // An empty value also switches off `core.askPass`.
  GIT_ASKPASS: "",
  SSH_ASKPASS_REQUIRE: "never",
  GCM_INTERACTIVE: "never",
  GIT_EDITOR: "true",
};

export interface UserGitOptions {
  input?: Uint8Array;
  variables?: Record<string, string>;
}

export interface Printed {
  stdout: string;
  /** Both streams, in the order in which they came, as a terminal would show them. */
  output: string;
}

/** Rejects with `git_refused`, whose message is all that git and its hooks printed. */
export async function userGit(directory: string, args: string[], options: UserGitOptions = {}): Promise<Printed> {
  const inherited = Object.entries(process.env).filter(([name]) => !WITHHELD.test(name));
  const env = { ...Object.fromEntries(inherited), ...NEVER_ASK, ...options.variables };
  // In a session of its own, git has no terminal on which ssh or gpg could ask for a passphrase.
  const child = spawn("git", ["-C", directory, "--no-pager", ...args], { env, detached: true, windowsHide: true });
  await once(child, "spawn").catch((error: NodeJS.ErrnoException) => {
    throw gitFailed(error.code === "ENOENT" ? "it is not installed" : `it could not start: ${messageOf(error)}`);
  });

  let stdout = "";
  let output = "";
  const print = (piece: string): void => {
    output += piece;
    if (output.length > 2 * LIMITS.gitOutputBytes) output = output.slice(-LIMITS.gitOutputBytes);
  };
  child.stderr.setEncoding("utf8").on("data", print);
  child.stdout.setEncoding("utf8").on("data", (piece: string) => {
    stdout += piece;
    print(piece);
  });
  // git may exit before it has read its input, and its status then says why.
  child.stdin.on("error", () => {}).end(options.input);

  const closed = new Promise((resolve) => child.once("close", resolve));
  const timers = [
    setTimeout(() => signalGroup(child.pid, "SIGTERM"), TIMEOUT_MS),
    setTimeout(() => signalGroup(child.pid, "SIGKILL"), TIMEOUT_MS + STOP_MS),
  ];
  await once(child, "exit").finally(() => timers.forEach(clearTimeout));
  await Promise.race([closed, delay(DRAIN_MS, undefined, { ref: false })]);
  child.stdout.destroy();
  child.stderr.destroy();

  output = lastBytes(output, LIMITS.gitOutputBytes).trimEnd();
  if (child.exitCode === 0) return { stdout, output };
  const ending =
    child.signalCode && `git was ended by ${child.signalCode}. Pier allows it ${TIMEOUT_MS / 60_000} minutes.`;
  const message = [output, ending].filter(Boolean).join("\n");
  throw new PierError("git_refused", message || `git exited with status ${child.exitCode}, and printed nothing.`);
}

/** The options and the input that give git a list of exact paths, however long. */
export function withPaths(paths: readonly string[]): { args: string[]; input: Uint8Array } {
  const input = Buffer.from(paths.map((path) => `:(literal)${path}\0`).join(""));
  return { args: ["--pathspec-from-file=-", "--pathspec-file-nul"], input };
}

function signalGroup(pid: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(process.platform === "win32" ? pid : -pid, signal);
  } catch {
    // It has just ended by itself.
  }
}
