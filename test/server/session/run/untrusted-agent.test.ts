/** What the server does with an agent that breaks the port's rules. The test plays the agent. */

import { expect, onTestFinished, test } from "vitest";
import { Host } from "../../../../server/agent/port/host.ts";
import { TRANSCRIPTS } from "../../../../server/agent/transcripts.ts";
import { systemClock } from "../../../../server/common/clock.ts";
import { NO_FACTS } from "../../../../server/common/entries.ts";
import { NO_DIRECTORY_HOOKS, NO_HOOKS, planNew, Sessions } from "../../../../server/session/index.ts";
import { DEADLINE_MS } from "../../../../server/session/port/deadline.ts";
import { UNKEYED } from "../../../../server/store/receipts.ts";
import { openSqlite } from "../../../../server/store/sqlite/open.ts";
import { ManualClock } from "../../../support/clock.ts";
import { atADistance } from "../../../support/port.ts";

const LOG = { warn() {}, error() {} };
const NEVER = new Promise(() => {});
const by = (name, role) => ({ ...UNKEYED, by: { name, role } });

/** The agent opens, and then answers only what `handlers` answer. */
async function startWith(handlers = {}, clock = systemClock(LOG)) {
  const store = await openSqlite(":memory:");
  const world = { store };
  const connect = (purpose, listener) => {
    const host = new Host((message) => listener.receive(message), {
      trust: () => null,
      draft: () => ({ session: { id: "s", cwd: "/", header: "{}", createdAt: 0 }, facts: NO_FACTS, preview: null }),
      open: () => {},
      run: () => NEVER,
      close: () => {},
      ...handlers,
    });
    if (purpose.type === "agent") world.host = host;
    return { send: (message) => message.type !== "policy" && host.endpoint.receive(message), close() {} };
  };
  const directories = { resolve: async () => "/", identify: async () => "", worktreeOf: () => undefined };
  const meter = { count() {}, wrote() {} };
  const parts = {
    store,
    clock,
    directories,
    meter,
    log: LOG,
    approvals: "ask",
    hooks: NO_HOOKS,
    directoryHooks: NO_DIRECTORY_HOOKS,
  };
  const sessions = new Sessions({
    ...parts,
    connect: atADistance(connect),
    transcripts: { ...TRANSCRIPTS, removeWorkingCopy: async () => {} },
  });
  onTestFinished(() => store.close());
  await sessions.create(UNKEYED, (deps) => planNew(deps, {}));
  return Object.assign(world, { sessions, session: await sessions.use("s", (session) => session) });
}

/** Ann's prompt is running, and Bob's waits behind it. */
async function startRunning() {
  const handed = Promise.withResolvers();
  const world = await startWith({
    run() {
      handed.resolve();
      return NEVER;
    },
  });
  world.running = await world.session.prompt(by("Ann", "driver"), "prompt", { text: "Go", images: [] });
  world.waiting = await world.session.prompt(by("Bob", "driver"), "followUp", { text: "Then", images: [] });
  await handed.promise;
  world.commit = (number, change) => world.host.endpoint.request("commit", { number, change });
  return world;
}

function changeWith(id, parent, fields) {
  const item = { id, parent, time: 0, content: [], kind: "user", ...fields };
  return { entries: [{ id, json: "{}", values: [], item }], state: { ...NO_FACTS, leaf: id, head: id } };
}

test("a commit that is sent again takes effect once", async () => {
  const { session, commit } = await startRunning();
  await Promise.all([commit(1, changeWith("a", null)), commit(1, changeWith("a", null))]);
  await commit(2, changeWith("b", "a"));
  await commit(1, changeWith("a", null));
  expect(session.read()).toMatchObject({
    snapshot: { head: "b", phase: "running" },
    items: [{ id: "a" }, { id: "b" }],
  });
});

test("an agent cannot say who wrote an item, or remove a prompt that it was not given", async () => {
  const { session, commit, running, waiting } = await startRunning();
  const owner = { name: "Owner", role: "owner" };
  await commit(1, { ...changeWith("a", null, { replaces: running, by: owner }), dequeue: [running, waiting] });
  await commit(2, changeWith("b", "a", { replaces: waiting, by: owner }));
  await commit(3, changeWith("c", "b", { kind: "notice", code: "allowed", by: owner }));

  const { snapshot, items } = session.read();
  expect(items.map((item) => item.by?.name)).toEqual(["Ann", undefined, undefined]);
  expect(snapshot.queue.map(({ id }) => id)).toEqual([waiting]);
});

const commitOf = (change, number = 1) => ({ type: "request", id: 99, name: "commit", params: { number, change } });

test.for([
  ["turns approvals off", commitOf({ state: { ...NO_FACTS, approvals: "off" } })],
  ["lifts the cap", commitOf({ state: { ...NO_FACTS, spendingCap: 1000 } })],
  ["trusts the project", commitOf({ state: { ...NO_FACTS, trusted: true } })],
  ["moves the session", commitOf({ cwd: "/etc" })],
  ["takes back what was spent", commitOf({ state: { ...NO_FACTS, usage: { ...NO_FACTS.usage, cost: -1 } } })],
  ["gives up", { type: "failed", reason: "An entry cannot be written." }],
  ["skips a commit", commitOf(changeWith("a", null), 2)],
  ["makes a request that does not exist", { type: "request", id: 99, name: "constructor", params: {} }],
  ["sends something that is no message", "hello"],
])("an agent that %s is abandoned, and its run is interrupted", async ([, message]) => {
  const { session, host, store } = await startRunning();
  host.send(message);
  await expect.poll(() => session.state.paused).toBe("interrupted");
  expect(await store.read("s")).toMatchObject({
    cwd: "/",
    state: { approvals: "ask", spendingCap: null, trusted: null, run: null },
  });
  expect(await store.item("s", "a")).toBeUndefined();
});

test("a request that the agent never answers fails at its deadline, and the next command gets a new agent", async () => {
  const clock = new ManualClock();
  const asked = Promise.withResolvers();
  const setModel = () => asked.resolve() ?? NEVER;
  const world = await startWith({ setModel, slashCommands: () => [] }, clock);
  const changing = world.session.setModel(UNKEYED, "other");
  await asked.promise;
  const first = world.host;
  clock.advance(DEADLINE_MS);

  await expect(changing).rejects.toThrow("did not answer");
  await world.session.slashCommands();
  expect(world.host).not.toBe(first);
});

test.for([
  ["a deletion", ({ sessions }) => sessions.delete(UNKEYED, "s", () => {}), "not_found"],
  ["a shutdown", ({ sessions }) => sessions.close(Promise.resolve()), "shutting_down"],
])("%s does not wait for an agent that hangs as it opens", async ([, end, code]) => {
  const opening = Promise.withResolvers();
  const world = await startWith({ open: () => opening.resolve() ?? NEVER, close: () => NEVER });
  const commands = [world.session.setModel(UNKEYED, "other"), world.session.reload(UNKEYED)];
  const outcomes = Promise.allSettled(commands);
  await opening.promise;

  await end(world);
  expect((await outcomes).map(({ reason }) => reason?.code)).toEqual([code, code]);
});

test("a deletion that comes during a shutdown is refused, and leaves the run its grace period", async () => {
  const { sessions, session } = await startRunning();
  const grace = Promise.withResolvers();
  void sessions.close(grace.promise);
  await expect.poll(() => session.tune({}).catch(({ code }) => code)).toBe("shutting_down");

  await expect(sessions.delete(UNKEYED, "s", () => {})).rejects.toMatchObject({ code: "shutting_down" });
  expect(session.read().snapshot.phase).toBe("running");
});
