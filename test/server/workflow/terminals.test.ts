import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { LIMITS, TIMING } from "../../../protocol/limits.ts";
import { isRunning } from "../../support/command.ts";
import { put } from "../../support/files.ts";
import { connectTo, invite, startSession } from "../../support/pier.ts";
import { startProxy } from "../../support/services/proxy.ts";
import { appearanceOf, watchTerminal } from "../../support/terminals.ts";
import { ask, lines, until } from "../../support/views.ts";

async function openTerminal(session) {
  const { id } = await session.terminals.open();
  const viewer = await watchTerminal(session, id);
  viewer.terminal.write("echo pids $$ $PPID\r");
  await viewer.shows(/pids \d+ \d+/);
  const [shell, parent] = /pids (\d+) (\d+)/.exec(viewer.text()).slice(1).map(Number);
  return Object.assign(viewer, { id, shell, parent });
}

test("a terminal is in the session's directory, has none of Pier's secrets, and outlasts the agent", async () => {
  Object.assign(process.env, { PIER_TOKEN: "owner-secret", OPENAI_COMPATIBLE_API_KEY: "model-secret", OWN: "mine" });
  const { host, client, session } = await startSession({ unloadAfter: 0 });
  const [one, two] = [await openTerminal(session), await openTerminal(session)];
  expect(session.snapshot.terminals).toEqual([one, two].map(({ id }, index) => ({ id, number: index + 1 })));
  await ask(session, "hello");
  session.detach();

  one.terminal.write('echo "[$(pwd) $OWN $TERM $(env | grep -c secret)]"; printf "\\033]52;c;aGk=\\007"; exit 3\r');
  await expect.poll(() => one.exitCode).toBe(3);
  await one.shows(`[${host.workspace} mine xterm-256color 0]`);
  expect(one.received).not.toContain("\x1b]");

  const again = await client.attach(session.id);
  await until(again, ({ terminals }) => terminals.length === 1);
  expect(lines(again)).toEqual(["user: hello", "assistant: echo: hello"]);
  await client.delete(session.id);
  await expect.poll(() => [two.exitCode, isRunning(two.shell), isRunning(two.parent)]).toEqual([null, false, false]);
});

test("keys that are written as soon as a terminal is attached are typed in order, even after a detach", async () => {
  const { session } = await startSession();
  const watcher = await openTerminal(session);
  // The process that has the screen is paused, so the screen cannot come first.
  process.kill(watcher.parent, "SIGSTOP");
  const terminal = await session.terminals.attach(watcher.id, { screen() {}, output() {} });
  const accepted = [terminal.write("echo $((6 "), terminal.write("* 7))th\r")];
  terminal.detach();
  accepted.push(terminal.write("late"));
  process.kill(watcher.parent, "SIGCONT");
  expect(accepted).toEqual([true, true, false]);
  await watcher.shows(/42th/);
});

test("a new size does not overtake keys that wait for the first screen", async () => {
  const { host, session } = await startSession();
  const watcher = await openTerminal(session);
  const sent = [];
  class WebSocket extends globalThis.WebSocket {
    send(frame) {
      sent.push(...(/terminalInput|resizeTerminal/.exec(Buffer.from(frame)) ?? []));
      super.send(frame);
    }
  }
  const other = await (await connectTo(host.url, host.token, { WebSocket })).attach(session.id);
  process.kill(watcher.parent, "SIGSTOP");
  const terminal = await other.terminals.attach(watcher.id, { screen() {}, output() {} });
  terminal.write("x");
  terminal.resize({ cols: 50, rows: 10 });
  process.kill(watcher.parent, "SIGCONT");
  await expect.poll(() => sent).toEqual(["terminalInput", "resizeTerminal"]);
});

test("a late joiner sees a full-screen program as the first viewer does, until their link is revoked", async () => {
  const started = await startSession();
  const { host, client, session } = started;
  put(host.workspace, "text", Array.from({ length: 200 }, (_, index) => `line ${index} 日本\n`).join(""));
  const first = await openTerminal(session);
  first.terminal.resize({ cols: 60, rows: 15 });
  first.terminal.write("less text\r");
  await first.shows(/line 13/);

  const viewer = await invite(started, "viewer");
  await expect(viewer.session.terminals.attach(first.id, {})).rejects.toMatchObject({ code: "forbidden" });
  const driver = await invite(started, "driver");
  const late = await watchTerminal(driver.session, first.id);
  late.terminal.write("/line 100\r");
  for (const one of [first, late]) await one.shows(/line 113 日本\n:/);
  expect(await appearanceOf(late.screen)).toEqual(await appearanceOf(first.screen));
  expect([late.screen.buffer.active.type, late.screen.cols]).toEqual(["alternate", 60]);

  await client.revoke(driver.link.id);
  await until(driver.client, ({ status }) => status === "closed");
  expect(late.terminal.write("q")).toBe(false);
});

test("keys that are typed offline, or held up on the way, are never typed late", async () => {
  const { host, session } = await startSession();
  const here = await openTerminal(session);
  const proxy = await startProxy(host);
  const client = await connectTo(proxy.url, host.token);
  const away = await watchTerminal(await client.attach(session.id), here.id);

  const { staleKeyMs } = TIMING;
  onTestFinished(() => Object.assign(TIMING, { staleKeyMs }));
  TIMING.staleKeyMs = 200;
  const held = [];
  proxy.up = (chunk, forward) => held.push(() => forward(chunk));
  away.terminal.write("touch held-up\r");
  const typedAt = performance.now();
  await expect.poll(() => held.length > 0 && performance.now() - typedAt > 1000).toBe(true);
  proxy.heal();
  for (const release of held) release();
  await client.list();
  TIMING.staleKeyMs = staleKeyMs;

  proxy.goOffline();
  await until(client, ({ status }) => status === "reconnecting");
  expect(away.terminal.write("touch offline\r")).toBe(false);
  here.terminal.write("echo mean$(echo while)\r");
  proxy.heal();
  await away.shows(/meanwhile/);
  away.terminal.write("touch online\r");
  await expect.poll(() => existsSync(join(host.workspace, "online"))).toBe(true);
  expect([away.snapshots, here.text()]).toEqual([2, expect.not.stringMatching(/held-up|offline/)]);
});

test("`yes` leaves memory level and another session unharmed, and a viewer who stalled gets a fresh screen", async () => {
  // The terminal's process needs V8's optimising compilers for this much output.
  process.env.NODE_OPTIONS = "";
  const { host, client, session } = await startSession();
  const first = await openTerminal(session);
  const proxy = await startProxy(host);
  const slow = await watchTerminal(await (await connectTo(proxy.url, host.token)).attach(session.id), first.id);
  const held = [];
  proxy.down = (chunk, forward) => held.push(() => forward(chunk));
  const residentKb = () => Number(execFileSync("ps", ["-o", "rss=", "-p", String(first.parent)], { encoding: "utf8" }));
  const print = async (megabytes, word) => {
    first.terminal.write(`yes ${"y".repeat(70)} | head -c ${megabytes}000000; echo ${word}$?\r`);
    await first.shows(`${word}0`);
    return residentKb();
  };

  // The process grows to its working size over about the first 40 MB.
  const warm = await print(40, "warm");
  const other = await client.create();
  const [after] = await Promise.all([print(25, "done"), ask(other, "hello")]);
  expect(lines(other).at(-1)).toBe("assistant: echo: hello");
  expect(after - warm).toBeLessThan(20_000);
  expect(proxy.bytesDown).toBeLessThan(1_000_000);

  proxy.heal();
  for (const release of held) release();
  await slow.shows(/done0/);
});

test("an open that is sent twice opens one terminal, and there is a limit", async () => {
  const { session } = await startSession();
  const [first, repeat] = await Promise.all([1, 2].map(() => session.terminals.open({ key: "once" })));
  expect(repeat).toEqual(first);
  for (let open = 1; open < LIMITS.terminals; open++) await session.terminals.open();
  await expect(session.terminals.open()).rejects.toMatchObject({ code: "busy" });
  await session.terminals.close(first.id);
  await session.terminals.open();
  expect(session.snapshot.terminals.at(-1).number).toBe(1);
});

test("without the PTY module, opening a terminal says why, and the rest works", async () => {
  const { session } = await startSession();
  const hide = `require("node:module").registerHooks({
    resolve(name, context, next) {
      return next(name === "@lydell/node-pty" ? "not-installed" : name, context);
    },
  });`;
  process.env.NODE_OPTIONS = `--require ${put(process.env.HOME, "hide.cjs", hide)}`;
  await expect(session.terminals.open()).rejects.toThrow(/need the package @lydell\/node-pty/);
  await ask(session, "hello");
  expect([lines(session).length, session.snapshot.terminals]).toEqual([2, undefined]);
});

test("resizing a terminal that its program has let go of harms no other", async () => {
  const { session } = await startSession();
  const [left, other] = [await openTerminal(session), await openTerminal(session)];
  left.terminal.write("exec nohup sleep 600 </dev/null >/dev/null 2>&1\r");
  await expect
    .poll(() => execFileSync("ps", ["-o", "comm=", "-p", String(left.shell)], { encoding: "utf8" }))
    .toBe("sleep\n");
  left.terminal.resize({ cols: 50, rows: 10 });
  other.terminal.write("echo a$(echo live)\r");
  await other.shows(/alive/);
});
