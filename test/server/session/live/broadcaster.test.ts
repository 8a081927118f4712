import { expect, test } from "vitest";
import { FrameReader } from "../../../../protocol/index.ts";
import { Broadcaster } from "../../../../server/session/live/broadcaster.ts";
import { LiveReply } from "../../../../server/session/live/live-items.ts";
import { RecentItems } from "../../../../server/session/live/recent-items.ts";
import { ManualClock } from "../../../support/clock.ts";

function stage(fanout) {
  const clock = new ManualClock();
  const reply = new LiveReply("r", 0);
  const snapshotParts = () => ({
    state: { session: "s", queue: [], dialogs: [] },
    page: RecentItems.empty,
    live: [reply],
  });
  const broadcaster = new Broadcaster(clock, snapshotParts, 1);
  const join = () => {
    const viewer = { writes: [], congested: false, send: (bytes) => viewer.writes.push(bytes) };
    broadcaster.attach(viewer, null);
    return viewer;
  };
  const type = (text, gathered) => {
    reply.grow(0, { type: "text" }, text);
    broadcaster.progressed(gathered);
  };
  return { clock, broadcaster, join, type, viewers: Array.from({ length: fanout }, join) };
}

const messagesOf = ({ writes }) => writes.flatMap((bytes) => [...new FrameReader().read(bytes)]);
const appended = (viewer) => messagesOf(viewer).flatMap((message) => message.text ?? []);

test("the first delta after a pause goes at once, and those behind it are gathered into one frame", () => {
  const { clock, type, viewers } = stage(100);
  for (const text of ["a", "b", "c"]) type(text);
  expect(appended(viewers[0])).toEqual(["a"]);

  clock.advance(1000);
  type("d");
  expect(appended(viewers[0])).toEqual(["a", "bc", "d"]);
});

test("what the agent has gathered is not held back because the piece before it came late", () => {
  const { clock, type, viewers } = stage(100);
  clock.advance(10);
  type("late", true);
  clock.advance(15);
  type("on time", true);
  type("too soon", true);
  expect(appended(viewers[0])).toEqual(["late", "on time"]);
});

test("a broadcast is encoded once", () => {
  const { clock, broadcaster, type, viewers } = stage(2);
  type("a");
  broadcaster.changed();
  clock.advance(1000);
  const [first, second] = viewers.map(({ writes }) => writes.slice(1));
  expect(first).toHaveLength(2);
  for (const [index, bytes] of first.entries()) expect(second[index]).toBe(bytes);
});

test("a newcomer's snapshot leaves out what is still gathered, which then reaches it with everyone", () => {
  const { clock, join, type } = stage(100);
  type("sent ");
  type("gathered");
  const newcomer = join();
  clock.advance(1000);

  const [{ snapshot }, progress] = messagesOf(newcomer);
  expect(snapshot.live[0].content[0].text).toBe("sent ");
  expect(progress).toMatchObject({ revision: snapshot.revision, offset: 5, text: "gathered" });
});

test("changes are coalesced, and a heavy snapshot is repeated less often than a light one", () => {
  const snapshotsIn5Seconds = (liveBytes) => {
    const { clock, broadcaster, type, viewers } = stage(1);
    type("x".repeat(liveBytes));
    for (let tick = 0; tick < 500; tick++) {
      broadcaster.changed();
      broadcaster.changed();
      clock.advance(10);
    }
    return messagesOf(viewers[0]).filter((message) => message.type === "snapshot").length - 1;
  };
  expect(snapshotsIn5Seconds(10)).toBe(500);
  expect(snapshotsIn5Seconds(100_000)).toBeLessThanOrEqual(6);
});
