/** Tries every command and route with every kind of token. A command that is added later is tried too. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { COMMANDS, encodeFrame } from "../../../protocol/index.ts";
import { TABLE } from "../../../server/commands/table/index.ts";
import { ROOT } from "../../support/files.ts";
import { http } from "../../support/http.ts";
import { invite, startSession } from "../../support/pier.ts";
import { greet, openSocket, upgradeStatus } from "../../support/raw.ts";
import { say } from "../../support/services/model.ts";
import { query } from "../../support/store.ts";
import { ask, until } from "../../support/views.ts";

const routes = vi.hoisted(() => []);

vi.mock("../../../server/gateway/app.ts", async (original) => {
  const { createApp } = await original();
  return { createApp: (...settings) => createApp(...settings).addHook("onRoute", (route) => void routes.push(route)) };
});

const PUBLIC = Object.keys(COMMANDS).map((name) => [name, TABLE[name]]);

const RANK = { viewer: 0, driver: 1, owner: 2 };

/** The least value that fits a schema. */
function sample(schema) {
  if (schema.anyOf) return sample(schema.anyOf[0]);
  if (schema.enum) return schema.enum[0];
  if (schema.minimum > 1) return schema.minimum;
  if (schema.type !== "object") return { string: "x", boolean: false, array: [], integer: 1, number: 1 }[schema.type];
  return Object.fromEntries((schema.required ?? []).map((name) => [name, sample(schema.properties[name])]));
}

function paramsOf(name, session) {
  const { params } = COMMANDS[name];
  return "session" in params.properties ? { ...sample(params), session } : sample(params);
}

async function startWithTokens() {
  routes.length = 0;
  const world = await startSession();
  const { client, session } = world;
  const other = await client.create();
  const share = (id, options) => client.share(id, { role: "driver", ...options });
  const [expired, revoked] = [await share(session.id, { expiresInMs: 1 }), await share(session.id)];
  await client.revoke(revoked.link.id);
  await expect.poll(() => Date.now()).toBeGreaterThan(expired.link.expiresAt);
  const tokens = {
    viewer: (await share(session.id, { role: "viewer" })).token,
    driver: (await share(session.id)).token,
    stranger: (await share(other.id)).token,
  };
  return { ...world, other, tokens, dead: [undefined, expired.token, revoked.token] };
}

test("P9: the table gives each command the role that docs/security.md says", () => {
  const page = readFileSync(join(ROOT, "docs/security.md"), "utf8");
  const documented = Object.keys(RANK).flatMap((role) => {
    const [row] = page.match(new RegExp(`^\\| ${role} \\| \`.*`, "m"));
    return [...row.matchAll(/`(\w+)`/g)].map(([, name]) => [name, role]);
  });
  const declared = PUBLIC.map(([name, { role }]) => [name, role]);
  expect(Object.fromEntries(declared)).toEqual(Object.fromEntries(documented));
});

test("P9: every command is refused to a role below its own, and to another session's guest", async () => {
  const { host, session, tokens, dead } = await startWithTokens();
  for (const token of dead) {
    expect(await upgradeStatus(`${host.url}/ws`, token ? { authorization: `Bearer ${token}` } : {})).toBe(401);
  }

  const stranger = await greet({ ...host, token: tokens.stranger });
  const before = query(host, "select * from sessions");
  for (const name of Object.keys(COMMANDS).filter((name) => "session" in COMMANDS[name].params.properties)) {
    const { error } = await stranger.request(name, paramsOf(name, session.id));
    expect(error?.code, name).toBe("forbidden");
    expect((await stranger.request(name, paramsOf(name, "no-such-session"))).error, name).toEqual(error);
  }
  expect(query(host, "select * from sessions")).toEqual(before);

  for (const role of ["viewer", "driver"]) {
    const guest = await greet({ ...host, token: tokens[role] });
    for (const [name, entry] of PUBLIC) {
      const { error } = await guest.request(name, paramsOf(name, session.id));
      expect(error?.code === "forbidden", `${role}, ${name}`).toBe(RANK[role] < RANK[entry.role]);
      expect(error?.message ?? "", name).not.toMatch(/^Bad |unexpectedly/);
    }
  }
});

test("P9: every route but the app, pairing and the health checks needs a token that allows it", async () => {
  const { host, session, tokens, dead } = await startWithTokens();
  const open = routes.filter(({ config }) => !config?.role && !config?.file);
  expect([...new Set(open.map(({ url }) => url))].sort()).toEqual(["*", "/api/pair", "/healthz", "/readyz"]);

  const guarded = routes.filter(({ config, method }) => config?.role && method !== "HEAD");
  expect(guarded.length).toBeGreaterThan(2);
  for (const { method, url, config } of guarded) {
    const statusFor = async (token) => {
      const headers = token ? { authorization: `Bearer ${token}` } : {};
      const signal = new AbortController();
      onTestFinished(() => signal.abort());
      return (await fetch(host.url + url.replace(":id", session.id), { method, headers, signal: signal.signal }))
        .status;
    };
    // So many wrong tokens come from this address that the later ones are told to slow down.
    for (const token of dead) expect([401, 429], url).toContain(await statusFor(token));
    for (const role of ["viewer", "driver"]) {
      expect((await statusFor(tokens[role])) === 403, `${role}, ${url}`).toBe(RANK[role] < RANK[config.role]);
    }
    if (url.includes(":id")) expect(await statusFor(tokens.stranger), url).toBe(403);
  }
});

test("the role comes from the token, whatever the client says", async () => {
  const { host, session, tokens } = await startWithTokens();
  const raw = await openSocket({ ...host, token: tokens.viewer });
  const claims = { name: "Owner", role: "owner", access: { role: "owner" } };
  raw.socket.send(encodeFrame({ type: "hello", protocol: "pier", version: 1, ...claims }));
  expect((await raw.find(({ type }) => type === "hello")).access).toMatchObject({
    role: "viewer",
    session: session.id,
  });
  expect((await raw.request("prompt", { session: session.id, text: "Go" })).error.code).toBe("forbidden");
});

test("a guest learns nothing of other sessions", async () => {
  const { model, host, client, session: secret } = await startSession();
  await secret.rename("Classified");
  model.reply(say("zebra ".repeat(20_000)));
  await ask(secret, "zebra");
  const session = await client.fork(secret.id, { item: secret.view.items[0].id, name: "Shared" });
  const { token } = await invite({ client, session }, "driver");
  const guest = await greet({ ...host, token });
  await guest.request("attach", { session: session.id });
  await guest.request("watchList", { watch: true });

  const { result: listed } = await guest.request("list", {});
  expect(listed.sessions.map(({ id }) => id)).toEqual([session.id]);
  expect((await guest.request("search", { query: "zebra" })).result.hits).toHaveLength(1);
  expect((await guest.request("search", { query: "Classified" })).result.hits).toEqual([]);
  const [{ id: value }] = query(host, "select id from large_values");
  expect((await guest.request("fetch", { session: session.id, value })).error.code).toBe("not_found");
  expect((await guest.request("history", { session: session.id, from: secret.view.head })).error.code).toBe(
    "not_found",
  );

  const unsubscribe = client.sessions.subscribe(() => {});
  await secret.rename("Still classified");
  await until(client.sessions, ({ sessions }) => sessions.some(({ name }) => name === "Still classified"));
  unsubscribe();
  await guest.request("list", {});
  expect(guest.messages.filter(({ type }) => type === "sessions")).toHaveLength(1);

  const file = await http(`${host.url}/api/sessions/${session.id}/export`, {
    headers: { authorization: `Bearer ${token}` },
  });
  expect(file.status).toBe(200);
  expect(JSON.stringify([guest.messages, file.body])).not.toContain(secret.id);
});
