/** Behind every npm script: gets a suitable Node, installs and builds if that is needed, and then does the task. */

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fail, findNode, handOver, npm, ROOT, say, succeeds } from "./node.js";

const SOURCES = ["bin", "client", "local", "protocol", "server", "tsconfig.json", "package-lock.json"];

const BIOME = "node_modules/@biomejs/biome/bin/biome";
const TSC = "node_modules/typescript/bin/tsc";
const VITE = "node_modules/vite/bin/vite.js";
const VITEST = "node_modules/vitest/vitest.mjs";

const [task, ...args] = process.argv.slice(2);
const usersEnvironment = withoutNpm(process.env);
const node = findNode();
process.env.PATH = dirname(node) + delimiter + process.env.PATH;

const TASKS = {
  build,
  start() {
    build();
    // npm runs scripts in the package's directory, but the default workspace is where the command was typed.
    const options = { cwd: process.env.INIT_CWD, env: usersEnvironment };
    handOver(node, [join(ROOT, "dist/bundle/pier.js"), "serve", ...args], options);
  },
  test() {
    build();
    handOver(node, [VITEST, "run", ...args], { cwd: ROOT });
  },
  soak() {
    build();
    const env = { ...process.env, PIER_TEST_SOAK: "1" };
    handOver(node, [VITEST, "run", "--test-timeout=0", ...args], { cwd: ROOT, env });
  },
  bench() {
    build();
    handOver(node, ["test/bench/main.ts", ...args], { cwd: ROOT });
  },
  check() {
    install();
    tool(BIOME, "ci", "--error-on-warnings");
    tool(TSC, "--noEmit");
    tool(TSC, "--project", "client/web");
  },
  format() {
    install();
    tool(BIOME, "check", "--write");
  },
};

TASKS[task]();

function install() {
  // In a global install from git without --install-links, npm links to this temporary clone and then deletes it.
  const { _PACOTE_NO_PREPARE_: fromGit, npm_config_global: global, npm_config_install_links: links } = process.env;
  if (fromGit && global === "true" && links !== "true") fail("to install globally from git, add --install-links");

  whenChanged("node_modules", [node, ...contents(["package-lock.json"])], () => {
    say("installing dependencies");
    // No dependency needs its install script, and Pier's own script would only call this function again.
    if (!npm(node, ROOT, ["ci", "--include=dev", "--ignore-scripts"])) fail("could not install the dependencies");
  });
}

function build() {
  install();
  whenChanged("dist", contents(SOURCES), () => {
    say("building");
    rmSync(join(ROOT, "dist"), { recursive: true, force: true });
    tool(TSC);
    tool(VITE, "build", "bin", "--logLevel", "warn");
    tool(VITE, "build", "client/web", "--logLevel", "warn");
  });
}

function tool(script, ...toolArgs) {
  if (!succeeds(node, [script, ...toolArgs])) process.exit(1);
}

/** Calls `make` unless `directory` was made from the same inputs. */
function whenChanged(directory, inputs, make) {
  const stamp = join(ROOT, directory, ".made-from");
  const digest = createHash("sha256").update(JSON.stringify(inputs)).digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;
  make();
  writeFileSync(stamp, digest);
}

/** The name and content of every file in or under `paths`. */
function contents(paths) {
  return paths.flatMap((path) => {
    const absolute = join(ROOT, path);
    if (!statSync(absolute).isDirectory()) return [path, readFileSync(absolute, "base64")];
    return contents(readdirSync(absolute).map((name) => join(path, name)));
  });
}

/** Removes npm's settings for this package. The agent's shell inherits the environment, and they would mislead it. */
function withoutNpm(environment) {
  const own = Object.entries(environment).filter(([name]) => !/^(npm_|INIT_CWD$|NODE$)/.test(name));
  const path = environment.PATH.split(delimiter).filter(
    (entry) => !/node_modules[/\\]\.bin$|node-gyp-bin$/.test(entry),
  );
  return { ...Object.fromEntries(own), PATH: path.join(delimiter) };
}
