/** The built `pier` command, in processes of its own. They inherit the test's clean environment. */

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { CHILD_OPTIONS } from "./bundles/setup.ts";
import { put, ROOT, temporaryDirectory } from "./files.ts";
import { connectTo } from "./pier.ts";
import { reservePort } from "./services/ports.ts";

export const PIER = join(ROOT, "scripts/pier.js");
export const PI = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");

/** Starts a program. `ended` resolves with its exit code and all that it printed. */
export function launch(program, args, { cwd = process.env.HOME, env = {}, input = "" } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => {});
  if (input !== null) child.stdin.end(input);
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await ended;
  });

  /** Resolves with the match, once stdout has one. */
  const printed = async (pattern) => {
    const died = ended.then(({ stderr }) => Promise.reject(new Error(`It ended without printing that:\n${stderr}`)));
    died.catch(() => {});
    while (!pattern.test(output.stdout)) await Promise.race([once(child.stdout, "data"), died]);
    return pattern.exec(output.stdout);
  };
  return { child, output, ended, printed };
}

/** `options.wrapper` is a command that runs its arguments in its own place, as `nice` does. */
export function launchPier(args, options) {
  const [program, ...rest] = [...(options?.wrapper ?? []), process.execPath, PIER, ...args];
  return launch(program, rest, options);
}

export const pier = (args, options) => launchPier(args, options).ended;

/** `pier serve`, with the default data directory in the test's home. */
export async function spawnServer(flags = [], options = {}) {
  const port = String(await reservePort());
  const host = {
    workspace: options.cwd ?? temporaryDirectory(),
    dataDir: join(process.env.HOME, ".pier"),
    /** Starts again on the same port and data. */
    async start(...more) {
      host.process = launchPier(["serve", "--port", port, ...flags, ...more], { ...options, cwd: host.workspace });
      const [link, url, token] = await host.process.printed(/(https?:\S+)\/#token=(\S+)(?=\n)/);
      const [, address] = await host.process.printed(/listening on (\S+)/);
      Object.assign(host, { link, url, address, token: decodeURIComponent(token) });
    },
    stop(signal = "SIGTERM") {
      host.process.child.kill(signal);
      return host.process.ended;
    },
    connect: (more) => connectTo(host.url, host.token, more),
  };
  await host.start();
  return host;
}

/** A zombie, which waits only for its parent to notice, is not. */
export function isRunning(pid) {
  const state = stateOf(pid);
  return state !== "" && !state.startsWith("Z");
}

/** Empty if there is no such process. Tests poll this, and starting `ps` for each poll would keep a core busy. */
function stateOf(pid) {
  if (process.platform !== "linux") {
    return spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim();
  }
  try {
    return /^State:\s+(\S)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1];
  } catch (error) {
    if (error.code !== "ENOENT" && error.code !== "ESRCH") throw error;
    return "";
  }
}

/** Options that have a Node process run `source` first. */
export function preloading(source) {
  return { env: { NODE_OPTIONS: `${CHILD_OPTIONS} --require ${put(process.env.HOME, "preload.cjs", source)}` } };
}

/** The same for a test of what a process loads, or of its memory. It uses no bundles, not even the command's own. */
export function preloadingUnbundled(source) {
  const unbundle = `require("node:module").registerHooks({
    resolve: (name, context, next) => next(name.replace("/dist/bundle/pier.js", "/dist/bin/pier.js"), context),
  });`;
  return { env: { NODE_OPTIONS: `--expose-gc --require ${put(process.env.HOME, "preload.cjs", unbundle + source)}` } };
}
