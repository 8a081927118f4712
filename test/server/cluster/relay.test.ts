import { expect, test, vi } from "vitest";
import { FrameReader } from "../../../protocol/index.ts";
import { NO_BUS, subjectOf } from "../../../server/cluster/bus.ts";
import { Publisher } from "../../../server/cluster/publisher.ts";
import { Relay } from "../../../server/cluster/relay.ts";
import { Broadcaster } from "../../../server/session/live/broadcaster.ts";
import { LiveReply } from "../../../server/session/live/live-items.ts";
import { RecentItems } from "../../../server/session/live/recent-items.ts";
import { Room } from "../../../server/session/live/room.ts";
import { ManualClock } from "../../support/clock.ts";

const pacerOf = (windowMs) => ({ windowFor: () => windowMs });

/** A reply whose owner gathers progress for `ownerMs`, and whose relay does for `relayMs`. */
function relayedReply({ ownerMs, relayMs }) {
  const clock = new ManualClock();
  const reply = new LiveReply("r", 0);
  const state = { session: "s", head: null, queue: [], dialogs: [] };
  const owner = new Broadcaster(clock, () => ({ state, page: RecentItems.empty, live: [reply] }), 1, pacerOf(ownerMs));
  const relay = new Relay({ deps: { clock }, bus: NO_BUS, sessions: { pacer: pacerOf(relayMs) } }, "s", () => {});
  new Publisher(new Room(clock, "s", owner, {}), (message) => relay.receive(message));
  clock.advance(1000);

  const appended = [];
  const send = (frames) => appended.push(...[...new FrameReader().read(frames)].flatMap(({ text }) => text ?? []));
  relay.copy.attach({ congested: false, send }, null);
  clock.advance(1000);
  const typeAfter = (ms, text) => {
    clock.advance(ms);
    reply.grow(0, { type: "text" }, text);
    owner.progressed(true);
  };
  return { typeAfter, appended };
}

test("a relay does not gather again what the owner has gathered for as long", () => {
  const { typeAfter, appended } = relayedReply({ ownerMs: 30, relayMs: 30 });
  typeAfter(40, "late");
  typeAfter(20, "on time");
  expect(appended).toEqual(["late", "on time"]);
});

test("a relay with more viewers gathers for longer than the owner", () => {
  const { typeAfter, appended } = relayedReply({ ownerMs: 30, relayMs: 90 });
  for (const text of ["a", "b", "c", "d"]) typeAfter(30, text);
  expect(appended).toEqual(["a", "bc"]);
});

test("a relay whose node has lost its lease still announces itself, so that the owner goes on publishing", () => {
  const bus = { ...NO_BUS, publish: vi.fn() };
  const node = { id: undefined, name: "b", problem: null, deps: { clock: new ManualClock() }, bus };
  new Relay(node, "s", () => {}).beat();
  expect(bus.publish).toHaveBeenCalledWith(subjectOf("presence", "s"), expect.objectContaining({ node: "b" }));
});
