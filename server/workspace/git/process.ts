/** Runs git in a known environment, reads its output a piece at a time, and says why it failed. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { devNull } from "node:os";
import { delimiter, isAbsolute, parse } from "node:path";
import { setImmediate } from "node:timers/promises";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { tryInShell } from "./shell.ts";

const TIMEOUT_MS = 15_000;
/** How much of the end of stderr is kept. The cause of a failure comes last, after any number of warnings. */
const STDERR_KEPT = 4096;

/**
 * The GIT_ variables that are passed on: they give the user's own settings, or limit the search for a repository. The
 * others could redirect git, or name programs.
 */
const INHERITED_GIT_VARIABLE = /^GIT_(CONFIG_\w+|ATTR_NOSYSTEM|CEILING_DIRECTORIES|DISCOVERY_ACROSS_FILESYSTEM)$/;
/** In these variables, a relative or empty entry would find a program or a library in the directory being read. */
const SEARCH_PATH_VARIABLE = /^(PATH|LD_LIBRARY_PATH)$/i;

/** The user's fsmonitor and hooks are turned off, since a relative path in them would lead into that directory too. */
const OPTIONS = ["--no-pager", "--no-optional-locks", "-c", "core.fsmonitor=", "-c", `core.hooksPath=${devNull}`];

export interface RunOptions {
  /** `latin1` gives one character for each byte, so a name that is not UTF-8 can be handed back to git. */
  encoding?: "utf8" | "latin1";
  input?: Uint8Array;
  /** Some commands answer "no" or "they differ" with status 1. */
  acceptStatus1?: boolean;
}

export class Git {
  private readonly environment: NodeJS.ProcessEnv;

  constructor(
    private readonly directory: string,
    private readonly variables: Record<string, string> = {},
    private readonly timeoutMs = TIMEOUT_MS,
  ) {
    // An empty list of protocols forbids every transport, whatever any configuration allows.
    this.environment = { ...inheritedEnvironment(), LC_ALL: "C", GIT_ALLOW_PROTOCOL: "" };
  }

  /** Returns what git prints. git is stopped once its output is longer than `limit` characters. */
  async text(args: string[], { limit = Infinity, ...options }: RunOptions & { limit?: number } = {}): Promise<string> {
    let text = "";
    for await (const piece of this.output(args, options)) {
      text += piece;
      if (text.length > limit) break;
    }
    return text;
  }

  /** For a command that prints one value. */
  async line(args: string[], options: RunOptions = {}): Promise<string> {
    return (await this.text(args, options)).replace(/\n$/, "");
  }

  /** All that git prints, split at each NUL. git is stopped once it has printed more than `limit` records. */
  async list(
    args: string[],
    { limit = Infinity, ...options }: RunOptions & { limit?: number } = {},
  ): Promise<string[]> {
    const all: string[] = [];
    for await (const records of this.records(args, options)) {
      for (const record of records) all.push(record);
      if (all.length > limit) break;
    }
    return all;
  }

  /**
   * Like `list` in `latin1`, but cheaper for a command that runs often and usually prints little. The command must use
   * `-z`, and change nothing, since it may be run twice. `limit` only stops a long output early.
   */
  async scan(args: string[], { limit = Infinity } = {}): Promise<string[]> {
    const { environment, variables, timeoutMs } = this;
    const outcome = await tryInShell({ words: ["git", ...this.withOptions(args)], environment, variables, timeoutMs });
    if (outcome === "timedOut") throw tookTooLong(timeoutMs);
    if (outcome === "failed") return this.list(args, { encoding: "latin1", limit });
    return outcome.output.split("\0").slice(0, -1);
  }

  /** What git prints, split at each NUL, in batches. Leaving the loop stops git. */
  async *records(args: string[], options: RunOptions = {}): AsyncGenerator<string[]> {
    let unfinished = "";
    for await (const piece of this.output(args, options)) {
      const records = piece.split("\0");
      records[0] = unfinished + records[0];
      unfinished = records.pop() ?? "";
      yield records;
    }
    if (unfinished !== "") yield [unfinished];
  }

  /** For output in which each `size` records belong together. */
  async *groups(args: string[], size: number, options: RunOptions = {}): AsyncGenerator<string[]> {
    let group: string[] = [];
    for await (const records of this.records(args, options)) {
      for (const record of records) {
        group.push(record);
        if (group.length < size) continue;
        yield group;
        group = [];
      }
    }
  }

  private withOptions(args: string[]): string[] {
    return ["-C", this.directory, ...OPTIONS, ...args];
  }

  private async *output(args: string[], options: RunOptions): AsyncGenerator<string> {
    // git is started outside the directory, since Windows looks for a program in the current directory first.
    const cwd = parse(this.directory).root;
    const child = spawn("git", this.withOptions(args), { cwd, env: { ...this.environment, ...this.variables } });
    await once(child, "spawn").catch((error: NodeJS.ErrnoException) => {
      throw gitFailed(error.code === "ENOENT" ? "it is not installed" : `it could not start: ${messageOf(error)}`);
    });
    const closed = new Promise((resolve) => child.once("close", resolve));

    let stderr = "";
    child.stderr.setEncoding("utf8").on("data", (piece: string) => {
      stderr = (stderr + piece).slice(-STDERR_KEPT);
    });
    // git may exit before it has read its input, and its status then says why.
    child.stdin.on("error", () => {}).end(options.input);

    const stop = (): void => {
      child.kill("SIGKILL");
      // One of the user's filters may outlive git and keep these pipes open.
      child.stdout.destroy();
      child.stderr.destroy();
    };
    let timedOut = false;
    const timer = setTimeout(() => {
      timedOut = true;
      stop();
    }, this.timeoutMs);

    try {
      for await (const piece of child.stdout.setEncoding(options.encoding ?? "utf8")) {
        yield piece;
        // Node would otherwise read many pieces in one turn of the event loop.
        await setImmediate();
      }
    } catch (error) {
      if (!timedOut) throw error;
    } finally {
      if (!child.stdout.readableEnded) stop();
      await closed;
      clearTimeout(timer);
    }

    const { exitCode, signalCode } = child;
    if (timedOut) throw tookTooLong(this.timeoutMs);
    if (signalCode) throw gitFailed(`it was ended by ${signalCode}`);
    if (exitCode === 0 || (exitCode === 1 && options.acceptStatus1)) return;
    throw gitFailed(causeIn(stderr) || `it exited with status ${exitCode}`);
  }
}

export function gitFailed(reason: string): PierError {
  return new PierError("bad_configuration", `git failed on the server: ${reason}`);
}

function tookTooLong(timeoutMs: number): PierError {
  return gitFailed(`it took longer than ${timeoutMs / 1000} s`);
}

/** The last line often gives only the consequence, such as "cannot hash", of an error just before it. */
function causeIn(stderr: string): string {
  const lines = stderr.trim().split("\n");
  const errors = new Set(lines.filter((line) => line.startsWith("error: ") || line.startsWith("fatal: ")));
  return [...errors].slice(-3).join("; ") || (lines.at(-1) ?? "");
}

function inheritedEnvironment(): NodeJS.ProcessEnv {
  const environment: NodeJS.ProcessEnv = {};
  for (const [name, value = ""] of Object.entries(process.env)) {
    if (SEARCH_PATH_VARIABLE.test(name)) {
      const absolute = value.split(delimiter).filter((entry) => isAbsolute(entry));
      // An empty list means the current directory, while no variable at all means the system's default.
      if (absolute.length > 0) environment[name] = absolute.join(delimiter);
    } else if (!name.startsWith("GIT_") || INHERITED_GIT_VARIABLE.test(name)) {
      environment[name] = value;
    }
  }
  return environment;
}
