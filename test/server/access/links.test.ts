import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import WebSocket from "ws";
import { LIMITS } from "../../../protocol/index.ts";
import { http } from "../../support/http.ts";
import { connectTo, invite, startServer, startSession } from "../../support/pier.ts";
import { greet } from "../../support/raw.ts";
import { until } from "../../support/views.ts";

const closed = (client) => until(client, ({ status }) => status === "closed");
const tryToken = ({ url }, token) => http(`${url}/ws`, { headers: { authorization: `Bearer ${token}` } });

test("a link is listed, outlasts a restart, and its token is nowhere in the data directory", async () => {
  const { host, client, session } = await startSession();
  const { url, token, link } = await client.share(session.id, { label: " Ann\n" });
  expect(url).toBe(`${host.url}/#token=${token}`);
  expect(link).toMatchObject({ session: session.id, role: "viewer", label: "Ann", expiresAt: null });
  expect(await client.links()).toEqual([link]);
  expect(await client.links((await client.create()).id)).toEqual([]);

  await host.stop();
  for (const name of readdirSync(host.dataDir))
    expect(readFileSync(join(host.dataDir, name)).includes(token)).toBe(false);
  await host.start();
  expect((await connectTo(url)).access).toEqual({ role: "viewer", session: session.id, expiresAt: null });
});

test("P4: sharing again with the same key makes no second link, and revoking it ends both tokens", async () => {
  const { host, client, session } = await startSession();
  const shares = [await client.share(session.id, { key: "k" }), await client.share(session.id, { key: "k" })];
  expect(await client.links()).toHaveLength(1);
  for (const { token } of shares) expect((await tryToken(host, token)).status).toBe(426);
  await client.revoke(shares[0].link.id);
  for (const { token } of shares) expect((await tryToken(host, token)).status).toBe(401);
  await expect(client.revoke(shares[0].link.id)).rejects.toMatchObject({ code: "not_found" });
});

test("revoking closes that link's sockets, for good, and no others", async () => {
  const world = await startSession();
  const [leaving, staying] = [await invite(world, "driver"), await invite(world, "driver")];
  const raw = await greet({ ...world.host, token: leaving.token });
  let dials = 0;
  class Counted extends WebSocket {
    dial = ++dials;
  }
  const counted = await connectTo(leaving.url, undefined, { WebSocket: Counted });

  await world.client.revoke(leaving.link.id);
  expect(await raw.closed).toBe(4504);
  await closed(counted);
  expect([counted.error.code, counted.error.message, dials]).toEqual([
    "unauthorized",
    expect.stringMatching(/revoked/),
    1,
  ]);
  await until(world.session, () => world.session.presence.count === 2);
  await staying.session.prompt("Still here");
});

test("expiry goes by the clock, so it closes sockets even after the machine has slept", async () => {
  const { client, session } = await startSession();
  const { url } = await client.share(session.id, { expiresInMs: 3_600_000 });
  const guest = await connectTo(url);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3_600_000 });
  onTestFinished(() => vi.useRealTimers());
  await closed(guest);
  expect(guest.error.message).toMatch(/expired/);
  expect(await client.links()).toEqual([]);
});

test("links go with their session, and do not open it when it is imported again", async () => {
  const world = await startSession();
  const guest = await invite(world, "viewer");
  const file = await (await world.client.export(world.session.id)).text();
  await world.client.delete(world.session.id);
  await closed(guest.client);
  await world.client.import(file);
  expect((await tryToken(world.host, guest.token)).status).toBe(401);
});

test("rotating the owner token closes the other owners, and keeps the caller and the guests", async () => {
  const world = await startSession();
  const { host, client } = world;
  const [other, guest] = [await host.connect(), await invite(world, "viewer")];
  const token = await client.rotateToken();
  await closed(other);
  expect((await tryToken(host, host.token)).status).toBe(401);
  await world.session.rename("Rotated");
  await until(guest.session, ({ name }) => name === "Rotated");
  await host.restart();
  expect(host.token).toBe(token);

  const fixed = await (await startServer({ token: "given" })).connect();
  await expect(fixed.rotateToken()).rejects.toThrow(/PIER_TOKEN/);
});

test("guessing is slowed down, and a stranger's guesses do not lock out a token that cannot be guessed", async () => {
  const host = await startServer({ token: "hunter2" });
  const client = await host.connect();
  const { token } = await client.share((await client.create()).id);
  for (let count = 0; count <= LIMITS.wrongTokens; count++) expect((await tryToken(host, "hunter2")).status).toBe(426);

  const guesses = await Promise.all(Array.from({ length: 60 }, (_, guess) => tryToken(host, `guess${guess}`)));
  expect(guesses.filter(({ status }) => status === 401)).toHaveLength(LIMITS.wrongTokens);
  const lucky = await tryToken(host, "hunter2");
  expect([lucky.status, lucky.body.error.code, lucky.headers["retry-after"] > 0]).toEqual([429, "rate_limited", true]);
  expect((await tryToken(host, `${token}x`)).status).toBe(429);
  expect((await tryToken(host, token)).status).toBe(426);
});
