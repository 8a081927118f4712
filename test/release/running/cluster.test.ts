/** A node of each release beside one of today's, on one PostgreSQL and NATS. */

import { describe, expect, onTestFinished, test } from "vitest";
import { bearer, openRpc, readRecords } from "../../support/dialects.ts";
import { PIXEL } from "../../support/files.ts";
import { http } from "../../support/http.ts";
import { scriptModel } from "../../support/pier.ts";
import { connectWith, serveWith } from "../../support/release/builds.ts";
import { isInHistory, RELEASES, TODAY } from "../../support/release/releases.ts";
import { HAS_SERVICES, startNats, startPostgres } from "../../support/services/databases.ts";
import { bash, gate, say } from "../../support/services/model.ts";
import { ask, lines, liveText, nextDialog, textOf, until } from "../../support/views.ts";

/** The release makes the database, and is serving when today's node joins it, as in an upgrade. */
async function startMixedCluster(release) {
  // So small that every long message goes in pieces.
  const [model, postgres, nats] = await Promise.all([scriptModel(), startPostgres(), startNats("max_payload: 8KB")]);
  onTestFinished(() => Promise.all([postgres.remove(), nats.remove()]));
  const flags = ["--database", await postgres.newDatabase(), "--nats", nats.url];
  const released = await serveWith(release, [...flags, "--grace", "10m"]);
  const today = await serveWith(TODAY, flags, { workspace: released.workspace });
  released.client = await connectWith(release, released);
  today.client = await connectWith(TODAY, today);
  return { model, released, today };
}

/** A session belongs to the node that first changes it. `near` is its viewer there, and `far` on the other node. */
async function startRun(owner, other, options) {
  const near = await owner.client.create(options);
  const far = await other.client.attach(near.id);
  await near.prompt("Go");
  return { near, far };
}

async function runningOn(node) {
  const { body } = await http(`${node.url}/metrics`, { headers: bearer(node) });
  return Number(/^pier_sessions_running (\d+)/m.exec(body)[1]);
}

async function routesCommands(model, owner, other) {
  const [hold, long] = [gate(), "é😀".repeat(20_000)];
  model.reply(say(long), hold, bash("echo approved"));
  const { near, far } = await startRun(owner, other, { approvals: "ask" });
  for (const session of [near, far]) await until(session, (view) => liveText(view) === long);
  expect([await runningOn(owner), await runningOn(other)]).toEqual([1, 0]);
  await expect.poll(() => [near.presence.count, far.presence.count]).toEqual([2, 2]);

  await expect(far.prompt("Too soon")).rejects.toMatchObject({ code: "busy" });
  const options = { key: "same", images: [{ mimeType: "image/png", data: PIXEL }] };
  const queued = await far.followUp("Afterwards", options);
  expect(await near.followUp("Afterwards", options)).toEqual(queued);
  await far.rename("Named from afar");
  hold.open();
  await far.answer((await nextDialog(far)).id, { decision: "allow" });
  await far.settled();

  expect(textOf(far.view.items[1])).toBe(long);
  expect(lines(far)).toContain("tool: approved");
  expect(lines(far).filter((line) => line.startsWith("user"))).toEqual(["user: Go", "user: Afterwards"]);
  expect(await far.fetch(far.view.items.at(-2).content[1].data)).toEqual(PIXEL);
  // Today's node may show fields that the release does not know.
  await expect.poll(() => lines(near)).toEqual(lines(far));
  expect(near.view.name).toBe("Named from afar");
}

async function relaysEventsAndInquiries(model, owner, other) {
  const hold = gate();
  model.reply(say("Before"), hold, say(" and after"));
  const { near } = await startRun(owner, other);
  await hold.reached;
  const rpc = await openRpc(other, `?session=${near.id}`);
  const stream = readRecords(await fetch(`${other.url}/api/sessions/${near.id}/events`, { headers: bearer(other) }));
  // Only the node that has the agent knows that it is streaming.
  expect(await rpc.ask("get_state")).toMatchObject({ sessionId: near.id, isStreaming: true });

  hold.open();
  for (const listener of [rpc, stream]) {
    await listener.find("agent_settled");
    const { message } = listener.records.findLast(({ type }) => type === "message_end");
    expect(message.content).toMatchObject([{ text: "Before and after" }]);
  }
  await rpc.run("By RPC");
  const { entries } = await rpc.ask("get_entries");
  expect(entries.at(-1).message.content).toMatchObject([{ text: "echo: By RPC" }]);
  const direct = await openRpc(owner, `?session=${near.id}`);
  expect((await direct.ask("get_entries")).entries).toEqual(entries);
  expect(await rpc.ask("get_state")).toMatchObject({ isStreaming: false });
  for (const { socket } of [rpc, direct]) socket.close();
}

async function spreadsRevocationAndDeletion(owner, other) {
  const { near, far } = await startRun(owner, other);
  await near.settled();
  const { token, link } = await owner.client.share(near.id);
  const guest = await connectWith(TODAY, { url: other.url, token });
  await owner.client.revoke(link.id);
  await until(guest, ({ status }) => status === "closed");
  await other.client.delete(near.id);
  await expect.poll(() => [near.error?.code, far.error?.code]).toEqual(["not_found", "not_found"]);
}

async function upgrades(model, released, today) {
  const [finishing, next] = [gate(), gate()];
  model.reply(say("First"), finishing);
  const { near, far } = await startRun(released, today);
  await finishing.reached;
  await far.followUp("Queued");
  model.reply(say("Cut short"), gate());
  const slow = await startRun(released, today);
  await until(slow.far, (view) => liveText(view) === "Cut short");
  await slow.far.followUp("Behind the slow run");

  // The run that finishes while the node drains passes its queue on at once.
  model.reply(say("Second"), next);
  const stopped = released.stop();
  await expect.poll(async () => (await http(`${released.url}/readyz`)).status).toBe(503);
  finishing.open();
  for (const session of [near, far]) await until(session, (view) => liveText(view) === "Second");
  expect(await runningOn(today)).toBe(1);
  next.open();
  await far.settled();
  expect(lines(far)).toEqual(["user: Go", "assistant: First", "user: Queued", "assistant: Second"]);

  // SIGINT ends the grace period, which interrupts the other run.
  released.stop("SIGINT");
  expect((await stopped).code).toBe(0);
  await until(slow.far, ({ paused }) => paused === "interrupted");
  model.reply(say("Finished"));
  await slow.far.resume();
  await slow.far.settled();
  const ending = ["assistant: Finished", "user: Behind the slow run", "assistant: echo: Behind the slow run"];
  expect(lines(slow.far).slice(-3)).toEqual(ending);

  // The released clients of that node come back to today's code.
  await released.start(TODAY);
  await ask(slow.near, "After the upgrade");
  expect(lines(slow.near).slice(-5)).toEqual([
    ...ending,
    "user: After the upgrade",
    "assistant: echo: After the upgrade",
  ]);
}

describe.each(RELEASES)("a node of $version", { timeout: 180_000 }, (release) => {
  // One cluster does for all the steps, since starting it takes longer than they do.
  test.skipIf(!HAS_SERVICES || !isInHistory(release))("works beside today's, and is upgraded", async () => {
    const { model, released, today } = await startMixedCluster(release);
    for (const [owner, other] of [
      [released, today],
      [today, released],
    ]) {
      await routesCommands(model, owner, other);
      await relaysEventsAndInquiries(model, owner, other);
      await spreadsRevocationAndDeletion(owner, other);
    }
    // The release would run a member's session with none of the member's limits.
    await expect(today.client.team.add({ name: "Ann" })).rejects.toThrow(/not safe while an older Pier uses it/);
    await upgrades(model, released, today);
    expect(await today.client.team.add({ name: "Ann" })).toMatchObject({ name: "Ann" });
  });
});
