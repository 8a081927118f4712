import { expect, test } from "vitest";
import { FrameReader, HELLO, LIMITS, TIMING } from "../../../../protocol/index.ts";
import { mergePresence, PresenceTracker } from "../../../../server/session/live/presence.ts";
import { ManualClock } from "../../../support/clock.ts";
import { invite, startSession } from "../../../support/pier.ts";
import { openSocket } from "../../../support/raw.ts";
import { gate, say } from "../../../support/services/model.ts";
import { until } from "../../../support/views.ts";

const names = (people) => people.map(({ name, role }) => `${name} (${role})`);

test("viewers see who is watching and who is typing, and none of it takes a snapshot", async () => {
  const world = await startSession();
  const { session } = world;
  const { snapshot } = session;
  const presence = (holds) => until(session, () => holds(session.presence));
  const ann = await invite(world, "driver", "Ann");
  await invite(world, "viewer");
  await (await world.host.connect({ name: "Elsewhere" })).create();
  await presence(({ count }) => count === 3);
  expect(names(session.presence.people)).toEqual(["Owner (owner)", "Ann (driver)", "Guest (viewer)"]);

  ann.session.setTyping(true);
  await ann.client.setName("Ann\u202e \n Lee");
  await presence(({ typing }) => typing[0]?.name === "Ann Lee");
  expect(session.presence.typing[0].id).toBe(ann.client.you);
  ann.client.close();
  await presence(({ count, typing }) => count === 2 && typing.length === 0);
  expect(session.snapshot).toBe(snapshot);
});

test("a crowd is counted, costs each member a few small updates, and typing lapses", () => {
  const clock = new ManualClock();
  const tracker = new PresenceTracker(clock, "s");
  const crowd = Array.from({ length: 5000 }, (_, index) => {
    const viewer = { person: () => ({ id: `${index}`, name: "Guest", role: "viewer" }), writes: [] };
    viewer.recipient = { send: (bytes) => viewer.writes.push(bytes) };
    tracker.join(viewer);
    tracker.setTyping(viewer, true);
    clock.advance(1);
    return viewer;
  });
  const { writes } = crowd[0];
  const latest = () => [...new FrameReader().read(writes.at(-1))][0].presence;
  expect(latest().typing).toHaveLength(LIMITS.namedPeople);
  clock.advance(2 * TIMING.typingMs);
  expect(latest()).toMatchObject({ count: 5000, people: { length: LIMITS.namedPeople }, typing: [] });
  expect(writes.length).toBeLessThan(30);
});

test("each prompt and abort records who did it, across a restart and in a fork", async () => {
  const world = await startSession();
  const { model, host, session } = world;
  const ann = await invite(world, "driver", "Ann");
  const hold = gate();
  model.reply(say("Working"), hold);
  await session.prompt("First");
  await ann.session.followUp("Second");
  const by = { name: "Ann", role: "driver", link: ann.link.id };
  expect(ann.session.view.queue.at(-1).by).toEqual(by);
  await hold.reached;
  await ann.session.abort();

  await host.restart();
  await session.resume();
  await session.settled();
  const fork = await world.client.fork(session.id);
  for (const { view } of [session, fork]) {
    expect(view.items.flatMap((item) => (item.by ? [[item.code ?? item.kind, item.by]] : []))).toEqual([
      ["user", { name: "Owner", role: "owner" }],
      ["aborted", by],
      ["user", by],
    ]);
  }
});

test("somebody who reconnects before their old connection is found dead is listed once, on any node", async () => {
  const { host, session } = await startSession();
  const connectAs = async (name) => {
    const raw = await openSocket(host);
    raw.send({ ...HELLO, name, client: "the same secret" });
    await raw.request("attach", { session: session.id });
    return raw;
  };
  const names = () => session.presence.people.map(({ name }) => name);
  const old = await connectAs("Before");
  await connectAs("After");
  await expect.poll(names).toEqual(["Owner", "After"]);
  expect(session.presence.count).toBe(2);
  old.socket.close();
  await old.closed;
  await (await host.connect({ name: "Third" })).attach(session.id);
  await expect.poll(names).toEqual(["Owner", "After", "Third"]);

  const elsewhere = { count: 1, people: [session.presence.people[1]], typing: [] };
  expect(mergePresence([session.presence, elsewhere])).toEqual(session.presence);
});
