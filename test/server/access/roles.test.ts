/** Tries every command and route with every kind of token. A command that is added later is tried too. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { COMMANDS, encodeFrame } from "../../../protocol/index.ts";
import { TABLE } from "../../../server/commands/table/index.ts";
import { RPC_COMMANDS } from "../../../server/gateway/pi-rpc/commands.ts";
import { bearer, connectPiClient, openRpc } from "../../support/dialects.ts";
import { ROOT } from "../../support/files.ts";
import { http } from "../../support/http.ts";
import { invite, startSession } from "../../support/pier.ts";
import { greet, openSocket, upgradeStatus } from "../../support/raw.ts";
import { say } from "../../support/services/model.ts";
import { query } from "../../support/store.ts";
import { onBothDatabases, startTeam } from "../../support/team.ts";
import { ask, until } from "../../support/views.ts";

const routes = vi.hoisted(() => []);

vi.mock("../../../server/gateway/app.ts", async (original) => {
  const { createApp } = await original();
  return { createApp: (...settings) => createApp(...settings).addHook("onRoute", (route) => void routes.push(route)) };
});

const PUBLIC = Object.keys(COMMANDS).map((name) => [name, TABLE[name]]);

const RANK = { viewer: 0, driver: 1, owner: 2, trusted: 3, admin: 4 };

const SIGN_IN = ["/api/pair", "/api/sign-on", "/api/sign-on/finish", "/api/sign-on/start"];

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

test("P9: every route but the app, signing in and the health checks needs a token that allows it", async () => {
  const { host, session, tokens, dead } = await startWithTokens();
  const open = routes.filter(({ config }) => !config?.role && !config?.file);
  expect([...new Set(open.map(({ url }) => url))].sort()).toEqual([
    "*",
    ...SIGN_IN,
    "/assets/*",
    "/healthz",
    "/readyz",
  ]);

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

/** The session's owner, people with whom it is shared, a stranger, and somebody who was removed. */
async function startWithMembers(options) {
  routes.length = 0;
  const { admin, add, host } = await startTeam(options);
  const names = ["own", "viewer", "driver", "stranger", "removed"];
  const people = Object.fromEntries(await Promise.all(names.map(async (name) => [name, await add(`The ${name}`)])));
  const { id: session } = await people.own.create();
  for (const role of ["viewer", "driver"]) await people.own.team.share(session, people[role].id, role);
  await people.own.team.share(session, people.removed.id, "driver");
  await admin.team.remove(people.removed.id);
  return { host, admin, session, people };
}

const inSession = (name) => "session" in COMMANDS[name].params.properties;

/** What it takes to see that a refusal is the same for a private session as for one that does not exist. */
const withoutId = (answer, session) => JSON.stringify(answer).replaceAll(session, "no-such-session");

onBothDatabases((database) => {
  test("P9: every command gives a member their role in the session, and treats a private one as missing", async () => {
    const { host, admin, session, people } = await startWithMembers(await database());
    expect(await upgradeStatus(`${host.url}/ws`, bearer(people.removed))).toBe(401);

    const [stranger, before] = [await greet(people.stranger), await admin.list({ user: people.own.id })];
    for (const [name, { role }] of PUBLIC.filter(([name]) => inSession(name))) {
      const { error } = await stranger.request(name, paramsOf(name, session));
      const missing = await stranger.request(name, paramsOf(name, "no-such-session"));
      expect(error?.code, `${name}, for ${role}`).toBe("not_found");
      expect(withoutId(error, session), name).toBe(JSON.stringify(missing.error));
    }
    expect(await admin.list({ user: people.own.id })).toEqual(before);

    const tryAll = async (member, rankIn) => {
      const raw = await greet(member);
      // Any earlier deletion would leave the other commands nothing to be refused on.
      for (const [name, entry] of PUBLIC.toSorted(([a], [b]) => (a === "delete") - (b === "delete"))) {
        const { error } = await raw.request(name, paramsOf(name, session));
        expect(error?.code === "forbidden", `${member.access.user.name}, ${name}`).toBe(
          rankIn(name) < RANK[entry.role],
        );
        expect(error?.message ?? "", name).not.toMatch(/^Bad |unexpectedly/);
      }
    };
    for (const role of ["viewer", "driver"]) {
      await tryAll(people[role], (name) => (inSession(name) ? RANK[role] : RANK.trusted));
    }
    await admin.team.change(people.own.id, { trusted: false });
    await expect.poll(() => people.own.access.user.trusted).toBe(false);
    await tryAll(people.own, () => RANK.owner);
  });
});

test("P9: every route gives a member their role in the session, and treats a private one as missing", async () => {
  const { host, session, people } = await startWithMembers();
  const guarded = routes.filter(({ config, method }) => config?.role && method !== "HEAD");
  for (const { method, url, config } of guarded.toSorted((a, b) => (a.method === "DELETE") - (b.method === "DELETE"))) {
    const send = async (member, id = session) => {
      const signal = new AbortController();
      onTestFinished(() => signal.abort());
      return fetch(host.url + url.replace(":id", id), { method, headers: bearer(member), signal: signal.signal });
    };
    const named = url.includes(":id");
    expect([401, 429], url).toContain((await send(people.removed)).status);
    if (named) {
      const [answer, missing] = [await send(people.stranger), await send(people.stranger, "no-such-session")];
      expect(answer.status, url).toBe(404);
      expect(withoutId(await answer.json(), session), url).toBe(await missing.text());
    }
    for (const role of ["viewer", "driver", "own"]) {
      const rank = named && role !== "own" ? RANK[role] : RANK.trusted;
      expect((await send(people[role])).status === 403, `${role}, ${method} ${url}`).toBe(rank < RANK[config.role]);
    }
  }
});

test("P9: pi's dialects refuse a member what they refuse a guest of the same role, and hide a private session", async () => {
  const { host, session, people } = await startWithMembers();
  const refusalsOf = async (who) => {
    const rpc = await openRpc({ ...host, token: who.token }, `?session=${session}`);
    const refused = [];
    for (const [type, { schema }] of RPC_COMMANDS) {
      const { error = "" } = await rpc.request(type, sample(schema));
      if (/^Only .* may do that/.test(error)) refused.push(type);
    }
    return refused;
  };
  for (const role of ["viewer", "driver"]) {
    const ofGuest = await refusalsOf(await people.own.share(session, { role }));
    expect(ofGuest).toEqual(expect.arrayContaining(role === "viewer" ? ["prompt", "abort", "bash"] : ["set_model"]));
    expect(await refusalsOf(people[role]), role).toEqual(ofGuest);
  }
  const rpcStatus = (who) => upgradeStatus(`${host.url}/ws/pi-rpc?session=${session}`, bearer(who));
  expect(await Promise.all([people.own, people.stranger, people.removed].map(rpcStatus))).toEqual([101, 404, 401]);

  const [stranger, viewer] = [await connectPiClient(people.stranger), await connectPiClient(people.viewer)];
  expect(await stranger.client.listSessions()).toEqual([]);
  await expect(stranger.client.attachSession(session)).rejects.toThrow(/no session/);
  const watched = await viewer.client.attachSession(session);
  for (const attempt of [() => watched.prompt("No"), () => watched.abort()]) {
    await expect(attempt()).rejects.toThrow(/shared with you as a viewer/);
  }
  expect(await upgradeStatus(`${host.url}/ws/pi-v1`, bearer(people.removed))).toBe(401);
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
