/**
 * Finds a Node that pi can run on, and runs programs with it. This is plain JavaScript, so that an old Node runs it.
 */

import { spawn, spawnSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

const OLDEST = { major: 22, minor: 19 };
const HOME = join(ROOT, ".node");
/** This file is written last, so that an interrupted installation is not mistaken for a complete one. */
const COMPLETE = join(HOME, "complete");

const CONDA_ARGUMENTS = ["create", "--yes", "--quiet", "--prefix", HOME, "--override-channels", "-c", "conda-forge"];
const CONDA_NODE = process.platform === "win32" ? "node.exe" : "bin/node";

const SOURCES = [
  { name: "conda-forge, with micromamba", node: CONDA_NODE, install: () => conda("micromamba") },
  { name: "conda-forge, with conda", node: CONDA_NODE, install: () => conda("conda") },
  {
    name: "the node package on npm",
    node: `node_modules/node/bin/${process.platform === "win32" ? "node.exe" : "node"}`,
    install: () => npm(process.execPath, HOME, ["install", "node@24.24.0", "--ignore-scripts=false"]),
  },
];

/** The running Node if it is new enough, or else a private Node 24, which is installed on first use. */
export function findNode() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (major > OLDEST.major || (major === OLDEST.major && minor >= OLDEST.minor)) return process.execPath;

  const installed = SOURCES.map(({ node }) => join(HOME, node)).find(existsSync);
  if (installed && existsSync(COMPLETE)) return installed;

  say(
    `pi needs Node ${OLDEST.major}.${OLDEST.minor} or later and this is ${process.version}; putting Node 24 in ${HOME}`,
  );
  for (const { name, node, install } of SOURCES) {
    rmSync(HOME, { recursive: true, force: true });
    if (!install() || !existsSync(join(HOME, node))) continue;
    writeFileSync(COMPLETE, "");
    say(`installed Node 24 from ${name}`);
    return join(HOME, node);
  }
  return fail("could not install Node 24. Install it yourself, and try again.");
}

function conda(program) {
  return succeeds(program, [...CONDA_ARGUMENTS, "nodejs=24"]);
}

/** Runs npm on `directory` under `node`, whatever an outer npm (a global install, say) has put in the environment. */
export function npm(node, directory, args) {
  const settings = ["--global=false", "--dry-run=false", "--no-audit", "--no-fund", "--loglevel=error"];
  const all = [...args, "--prefix", directory, ...settings];
  const script = process.env.npm_execpath;
  return script?.endsWith("npm-cli.js") ? succeeds(node, [script, ...all]) : succeeds("npm", all);
}

/** Output goes to stderr, so that stdout carries only what the user asked for. */
export function succeeds(program, args) {
  return spawnSync(program, args, { cwd: ROOT, stdio: ["ignore", 2, 2] }).status === 0;
}

/** Runs a script in this process's place. Signals are passed on to the script, and its exit status becomes ours. */
export function handOver(node, args, options) {
  const tether = ["--import", new URL("tether.js", import.meta.url).href];
  const child = spawn(node, [...tether, ...args], { stdio: ["inherit", "inherit", "inherit", "ipc"], ...options });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", (error) => fail(error.message));
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
}

export function say(message) {
  process.stderr.write(`pier: ${message}\n`);
}

export function fail(message) {
  say(message);
  process.exit(1);
}
