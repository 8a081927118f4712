import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pair } from "../../../client/index.ts";
import { LIMITS, TIMING } from "../../../protocol/limits.ts";
import { pairingAdvice } from "../../../protocol/reach.ts";
import { advanceClock } from "../../support/clock.ts";
import { pier } from "../../support/command.ts";
import { connectTo, startServer } from "../../support/pier.ts";
import { query } from "../../support/store.ts";
import { shorten } from "../../support/workers.ts";

const SPENT = { code: "unauthorized", message: expect.stringContaining("has been used, or has expired") };

async function start(options) {
  const host = await startServer(options);
  const owner = await host.connect();
  const pairDevice = async (name, by = owner) => {
    const { token, device } = await pair({ url: (await by.devices.offer()).url, name });
    return { token, id: device.id, client: await connectTo(host.url, token) };
  };
  const names = async (client = owner) => (await client.devices.list()).devices.map(({ name }) => name);
  return { host, owner, pairDevice, names };
}

test("a link gives one device the owner's rights with a token of its own, which outlasts a restart", async () => {
  const { host, owner } = await start();
  const { url, expiresAt } = await owner.devices.offer();
  expect(Math.round((expiresAt - Date.now()) / 60_000)).toBe(10);
  const code = url.split("#pair=")[1];
  await expect(connectTo(host.url, code)).rejects.toMatchObject({ code: "unauthorized" });

  const { token, device } = await pair({ url, name: " Ann's\nphone " });
  await expect(pair({ url })).rejects.toMatchObject(SPENT);
  await host.restart();
  const phone = await connectTo(host.url, token);
  expect([phone.access.role, device.name]).toEqual(["owner", "Ann's phone"]);
  expect(await phone.devices.list()).toEqual({ devices: [device], current: device.id });

  await host.stop();
  const stored = readFileSync(join(host.dataDir, "pier.db"), "latin1");
  for (const secret of [token, code, host.token]) expect(stored).not.toContain(secret);
});

test("a link is refused after ten minutes", async () => {
  const { owner, names } = await start();
  const { url } = await owner.devices.offer();
  advanceClock(TIMING.pairingMs);
  await expect(pair({ url })).rejects.toMatchObject(SPENT);
  expect(await names()).toEqual([]);
});

test("of many who use a link at once, one is paired, and only that one can ask again", async () => {
  const { owner, names } = await start();
  const { url } = await owner.devices.offer();
  const keys = ["a", "b", "c", "d"].map((letter) => letter.repeat(32));
  const pairAll = () => Promise.all(keys.map((key) => pair({ url, key }).catch(({ code }) => code)));
  const first = await pairAll();
  expect(first.filter((answer) => answer === "unauthorized")).toHaveLength(3);
  expect(await pairAll()).toEqual(first);
  expect(await names()).toEqual(["A device"]);
});

test("a device's last use follows its commands", async () => {
  const { owner, pairDevice } = await start();
  const { client } = await pairDevice("Phone");
  await pairDevice("Unused");
  advanceClock(2 * 60_000);
  await client.list();
  const { devices } = await owner.devices.list();
  expect(devices.map(({ createdAt, usedAt }) => Math.round((usedAt - createdAt) / 60_000))).toEqual([2, 0]);
});

test("signing a device out ends its sockets, its token and the links that it made, and no other's", async () => {
  const { host, owner, pairDevice, names } = await start();
  const [phone, tablet] = [await pairDevice("Phone"), await pairDevice("Tablet")];
  const { url } = await phone.client.devices.offer();
  await Promise.all([owner.devices.signOut(phone.id), owner.devices.signOut(phone.id)]);
  await expect.poll(() => phone.client.error?.message).toMatch(/signed out/);
  await expect(connectTo(host.url, phone.token)).rejects.toMatchObject({ code: "unauthorized" });
  await expect(pair({ url })).rejects.toMatchObject(SPENT);

  await owner.devices.signOut();
  expect(await names(tablet.client)).toEqual(["Tablet"]);
  await tablet.client.devices.signOut();
  expect(await names()).toEqual([]);
});

test("rotating the owner token signs out its devices, and ends its links", async () => {
  const { host, owner, pairDevice, names } = await start();
  const phone = await pairDevice("Phone");
  const { url } = await owner.devices.offer();
  const rotated = await connectTo(host.url, await owner.rotateToken());
  await expect.poll(() => phone.client.error?.message).toMatch(/signs every device out/);
  await expect(connectTo(host.url, phone.token)).rejects.toMatchObject({ code: "unauthorized" });
  await expect(pair({ url })).rejects.toMatchObject(SPENT);
  await pairDevice("Again", rotated);
  expect(await names(rotated)).toEqual(["Again"]);
  await expect.poll(() => query(host, "select name from devices")).toEqual([{ name: "Again" }]);
});

test("so does starting with another token, even if the first is set again later", async () => {
  const { host, pairDevice, names } = await start({ token: "the first token" });
  const phone = await pairDevice("Phone");
  await host.restart({ token: "the second token" });
  await expect(connectTo(host.url, phone.token)).rejects.toMatchObject({ code: "unauthorized" });
  expect(await names(await host.connect())).toEqual([]);
  await host.restart({ token: "the first token" });
  await expect(connectTo(host.url, phone.token)).rejects.toMatchObject({ code: "unauthorized" });
});

test("at the limit no link is made, and one that was made earlier is kept for later", async () => {
  shorten({ devices: 1 }, LIMITS);
  const { owner, pairDevice } = await start();
  const { url } = await owner.devices.offer();
  const { id } = await pairDevice("Phone");
  for (const refused of [() => owner.devices.offer(), () => pair({ url })]) {
    await expect(refused()).rejects.toMatchObject({ code: "too_large" });
  }
  await owner.devices.signOut(id);
  expect((await pair({ url, name: "Tablet" })).device.name).toBe("Tablet");
});

test("a host app's user cannot turn a sign-in into a lasting token", async () => {
  const { owner } = await start({ authenticate: () => ({ role: "owner" }) });
  await expect(owner.devices.offer()).rejects.toThrow(/needs the owner token/);
});

test("the link has the public URL, and advice comes with any address that a phone cannot fully use", async () => {
  const { owner } = await start({ publicUrl: "https://example.com/pier" });
  const { url } = await owner.devices.offer();
  expect([url, pairingAdvice(url)]).toEqual([expect.stringMatching(/^https:..example.com.pier.#pair=/), undefined]);
  for (const host of ["http://localhost:1", "https://127.0.0.1", "http://[::1]", "http://pier.localhost"]) {
    expect(pairingAdvice(host)).toMatch(/only on this machine.*--public-url/);
  }
  for (const host of ["http://192.168.1.5:4141", "http://127.example.com"]) {
    expect(pairingAdvice(host)).toMatch(/plain HTTP.*no notifications/);
  }
});

test("pier pair prints a link and its code, and pier devices lists and signs out", async () => {
  const { host, names } = await start();
  const run = (...args) => pier([...args, "--data-dir", host.dataDir]);
  const { stdout, stderr } = await run("pair");
  expect(stderr).toMatch(/█▀.*works once.*only on this machine/s);
  const { device } = await pair({ url: stdout, name: "Phone" });
  expect((await run("devices")).stdout).toMatch(new RegExp(`^${device.id}  last used .+  Phone\n$`));
  expect((await run("devices", "--sign-out", "")).stderr).toMatch(/no device ""/);
  await run("devices", "--sign-out", device.id.slice(0, 4));
  expect(await names()).toEqual([]);
});
