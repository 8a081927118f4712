/** pi's real terminal, in a PTY, with a screen that a test can read. */

import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { spawn } from "@lydell/node-pty";
import { expect, onTestFinished } from "vitest";
import { PIER } from "./command.ts";
import { putInPi, temporaryDirectory } from "./files.ts";
import { scriptModel, startServer } from "./pier.ts";
import { startProxy } from "./services/proxy.ts";
import { newScreen } from "./terminals.ts";
import { until } from "./views.ts";

const SIZE = { cols: 120, rows: 60 };

/** Gives pi's own command the scripted model, which servers get from the environment. */
export function givePiModel(model) {
  const models = [{ id: "first" }, { id: "second", reasoning: true }];
  const own = { baseUrl: model.url, api: "openai-completions", apiKey: "none", models };
  putInPi("models.json", { providers: { own } });
  const compaction = { keepRecentTokens: 1 };
  const quiet = { quietStartup: true, lastChangelogVersion: "999.0.0" };
  putInPi("settings.json", { defaultProvider: "own", defaultModel: "first", compaction, ...quiet });
}

/** A PATH on which `pi` is this one, or on which there is none. */
export function pathWith(pi) {
  const folder = join(temporaryDirectory(), "bin");
  mkdirSync(folder);
  if (pi) symlinkSync(pi, join(folder, "pi"));
  symlinkSync(process.execPath, join(folder, "node"));
  return `${folder}:/usr/bin:/bin`;
}

/** Runs a script of Node's, such as `pier` or pi itself. */
export function runInTerminal(script, args, { cwd, env = {} }) {
  const screen = newScreen(SIZE);
  const child = spawn(process.execPath, [script, ...args], { ...SIZE, cwd, env: { ...process.env, ...env } });
  child.onData((data) => screen.write(data));
  screen.onData((data) => child.write(data));
  let hasEnded = false;
  const ended = new Promise((resolve) => child.onExit(resolve)).finally(() => {
    hasEnded = true;
  });
  const terminal = {
    pid: child.pid,
    ended,
    text() {
      const { active } = screen.buffer;
      return Array.from({ length: active.length }, (_, y) => active.getLine(y).translateToString(true)).join("\n");
    },
    shows: (pattern) => expect.poll(terminal.text).toMatch(pattern),
    hides: (pattern) => expect.poll(terminal.text).not.toMatch(pattern),
    press: (keys) => child.write(keys),
    /** A paste opens no list of completions, which Enter would choose from. */
    type: (text) => child.write(`\x1b[200~${text}\x1b[201~\r`),
    /** Kills pi and whatever launched it, as a crash would. They are the PTY's process group. */
    kill() {
      if (!hasEnded) process.kill(-child.pid, "SIGKILL");
      return ended;
    },
  };
  onTestFinished(terminal.kill);
  return terminal;
}

/** `pier pi`. It reaches the server through a proxy, so that a test can cut its link alone. */
export async function pierPi({ host, proxy }, args = [], { pi = undefined, cwd = host.workspace } = {}) {
  const env = { PIER_URL: proxy.url, PIER_TOKEN: host.token, PIER_NAME: "Holder", PATH: pathWith(pi) };
  const terminal = runInTerminal(PIER, ["pi", ...args], { cwd, env });
  await terminal.shows(/Pier: \d+ watching/);
  return terminal;
}

/** The usual start: a server, and pi's terminal holding a session that a client has attached. */
export async function startHeld({ server = {}, pi = undefined, before = () => {} } = {}) {
  const model = await scriptModel();
  givePiModel(model);
  before();
  const host = await startServer(server);
  const proxy = await startProxy(host);
  const client = await host.connect({ name: "Olive" });
  const terminal = await pierPi({ host, proxy }, [], { pi });
  return { model, host, proxy, client, terminal, session: await attachHeld(client) };
}

export async function attachHeld(client) {
  const held = (await client.list()).sessions.find(({ heldOn }) => heldOn !== undefined);
  const session = await client.attach(held.id);
  await until(session, ({ hold }) => hold?.reachable);
  return session;
}
