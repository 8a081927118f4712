import { expect, test } from "vitest";
import { pair } from "../../../client/index.ts";
import { TIMING } from "../../../protocol/limits.ts";
import { advanceClock } from "../../support/clock.ts";
import { bearer, openRpc } from "../../support/dialects.ts";
import { connectTo } from "../../support/pier.ts";
import { gate } from "../../support/services/model.ts";
import { listed, onBothDatabases, refusal, startTeam } from "../../support/team.ts";
import { ask, lines, until } from "../../support/views.ts";

const signedOut = (client) => expect.poll(() => client.error?.code).toBe("unauthorized");

onBothDatabases((database) => {
  test("a link signs a person in once, under the account's name, and their devices outlast the owner token", async () => {
    const { admin, host } = await startTeam(await database());
    const added = { key: "once", name: " Ann\n Lee ", trusted: true, workspaces: [`${host.workspace}/`] };
    const user = await admin.team.add(added);
    expect(await admin.team.add(added)).toEqual(user);
    expect(user).toMatchObject({ name: "Ann Lee", admin: false, workspaces: [host.workspace] });
    const [earlier, { url }] = [await admin.team.invite(user.id), await admin.team.invite(user.id)];
    expect(await refusal(pair({ url: earlier.url }))).toBe("unauthorized");

    const keys = ["a", "b"].map((letter) => letter.repeat(32));
    const attempts = await Promise.allSettled(keys.map((key) => pair({ url, key, name: "Laptop" })));
    expect(attempts.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    const winner = attempts.findIndex(({ value }) => value);
    const { token } = attempts[winner].value;
    expect((await pair({ url, key: keys[winner] })).token).toBe(token);

    await admin.rotateToken();
    await host.restart();
    const ann = await connectTo(host.url, token, { name: "Owner" });
    expect(ann.access).toMatchObject({ role: "owner", user: { id: user.id, name: "Ann Lee", admin: false } });
    const paired = await pair({ url: (await ann.devices.offer()).url, name: "Phone" });
    const phone = await connectTo(host.url, paired.token);
    expect((await phone.devices.list()).devices.map(({ name }) => name)).toEqual(["Laptop", "Phone"]);
    await ann.devices.signOut(paired.device.id);
    await signedOut(phone);
    expect(ann.status).toBe("live");
  });

  test("removing a person ends their sockets, streams, run, terminals and links, and keeps their sessions", async () => {
    const { admin, add, model, host } = await startTeam(await database());
    const [ann, bob] = [await add("Ann"), await add("Bob")];
    const [hers, his] = [await ann.create(), await bob.create()];
    await ann.team.share(hers.id, "team", "driver");
    await bob.team.share(his.id, ann.id, "driver");
    await hers.terminals.open({ cols: 80, rows: 24 });
    await (await ann.attach(his.id)).terminals.open({ cols: 80, rows: 24 });
    const kept = await his.terminals.open({ cols: 80, rows: 24 });
    const guest = await connectTo((await ann.share(hers.id)).url);
    const [watched, rpc] = [await admin.attach(hers.id), await openRpc(ann, `?session=${hers.id}`)];
    const stream = await fetch(`${host.url}/api/sessions/${hers.id}/events`, { headers: bearer(ann) });
    const reply = gate();
    model.reply(reply);
    await hers.prompt("Go");
    await reply.reached;

    await admin.team.remove(ann.id);
    await Promise.all([signedOut(ann), signedOut(guest), rpc.closed, expect(stream.text()).rejects.toThrow()]);
    await until(watched, ({ run, terminals = [] }) => run === null && terminals.length === 0);
    await until(his, ({ terminals }) => terminals.length === 1 && terminals[0].id === kept.id);
    expect(await refusal(connectTo(host.url, ann.token))).toBe("unauthorized");
    expect([await listed(admin), await listed(bob), await bob.team.shares(his.id)]).toEqual([[hers.id], [his.id], []]);
    await admin.team.share(hers.id, bob.id, "viewer");
    const formerOwners = async (client) => (await client.list()).sessions.map(({ formerOwner }) => formerOwner);
    expect([await formerOwners(admin), await formerOwners(bob)]).toEqual([["Ann"], [undefined, undefined]]);

    await ask(watched, "An admin goes on");
    expect(lines(watched).at(-1)).toBe("assistant: echo: An admin goes on");
    expect(await listed(await add("Ann"))).toEqual([]);
  });

  test("the audit log has sign-ins, shares, rights and deletions, once each, and no session's text", async () => {
    const { admin, add, host } = await startTeam(await database());
    const bob = await add("Bob");
    const { id } = await admin.team.add({ name: "Ann" });
    const ann = await connectTo(host.url, (await pair({ url: (await admin.team.invite(id)).url, name: "Mac" })).token);
    await admin.team.change(id, { trusted: true, workspaces: [host.workspace], budget: 5 });
    await expect.poll(() => ann.access.user.trusted).toBe(true);
    const session = await ann.create({ name: "Secret name" });
    // Neither of these changes anything.
    await admin.team.change(id, { budget: 5 });
    await ann.team.share(session.id, bob.id, null);
    for (const _ of [1, 2]) await ann.team.share(session.id, bob.id, "viewer", { key: "twice" });
    const { link } = await ann.share(session.id, { label: "Secret label" });
    await ann.revoke(link.id);
    await ann.delete(session.id);
    await admin.team.remove(id);

    const { events, next } = await admin.team.audit();
    expect(events.map(({ by, text }) => `${by} ${text}`).sort()).toEqual(
      [
        `Owner added Bob, a member, trusted with the host, with ${host.workspace}`,
        "Owner made the token A script for Bob",
        "Owner added Ann, a member with no workspace",
        "Owner made a sign-in link for Ann",
        "Ann signed in with a link, on Mac",
        `Owner changed Ann: role from member to trusted member; workspaces from none to ${host.workspace}; budget from none to $5.00`,
        "Ann shared a session with Bob, as a viewer",
        `Ann made the viewer's link ${link.id}`,
        `Ann revoked the link ${link.id}`,
        "Ann deleted a session",
        "Owner removed Ann",
      ].sort(),
    );
    expect(events.find(({ type }) => type === "session_deleted")).toMatchObject({ user: id, session: session.id });
    expect(next).toBeNull();
    const cursor = `${events[3].time}:${events[3].id}`;
    expect((await admin.team.audit({ cursor })).events).toEqual(events.slice(4));
  });
});

test("a link and a named token expire, and nobody ends or reads another's", async () => {
  const { admin, add, host } = await startTeam();
  const [ann, bob] = [await add("Ann"), await add("Bob")];
  const { url } = await admin.team.invite(ann.id);
  const { token, device } = await ann.team.createToken({ name: "CI", expiresInMs: 60_000 });
  const script = await connectTo(host.url, token);
  expect(script.access.expiresAt).toBe(device.token.expiresAt);

  await bob.devices.signOut(device.id);
  await script.devices.signOut();
  expect(await refusal(bob.devices.list(ann.id))).toBe("forbidden");
  expect(await refusal(bob.team.createToken({ user: ann.id }))).toBe("forbidden");
  expect((await admin.devices.list(ann.id)).devices.map(({ name }) => name)).toEqual(["A script", "CI"]);

  advanceClock(TIMING.invitationMs);
  await signedOut(script);
  expect(await refusal(connectTo(host.url, token))).toBe("unauthorized");
  expect(await refusal(pair({ url }))).toBe("unauthorized");
});

test("a mistake in a person's details is refused with its cause, and adds nobody", async () => {
  const { admin } = await startTeam();
  await admin.team.add({ name: "Zoë", email: " Zoe@Example.COM " });
  const mistakes = [
    [{ name: "ZOE\u0308" }, /There is a user Zoë already/],
    [{ name: " " }, /Give a name/],
    [{ name: "owner" }, /Pier uses the name owner itself/],
    [{ email: "zoe@example.com" }, /is the address of Zoë already/],
    [{ email: "zoe" }, /is not an email address/],
    [{ workspaces: ["code"] }, /whole path/],
    [{ workspaces: ["/usr"] }, /outside the server's workspaces/],
    [{ models: ["small"] }, /as provider\/id or provider\/\*/],
  ];
  for (const [details, message] of mistakes) {
    await expect(admin.team.add({ name: "New", ...details })).rejects.toThrow(message);
  }
  expect((await admin.team.users()).users).toMatchObject([{ name: "Zoë", email: "zoe@example.com", usedAt: null }]);
});

test("an admin keeps nothing that they gave themselves, by a share or with a token that expires", async () => {
  const { admin, add, host } = await startTeam();
  const [ann, bob] = [await add("Ann", { admin: true }), await add("Bob")];
  const script = await connectTo(host.url, (await ann.team.createToken({ expiresInMs: 60_000 })).token);
  const attempts = [script.team.invite(ann.id), script.team.createToken(), script.rotateToken()];
  expect(await Promise.all(attempts.map(refusal))).toEqual(attempts.map(() => "forbidden"));

  const his = await bob.create();
  await ann.team.share(his.id, ann.id, "driver");
  await admin.team.change(ann.id, { admin: false });
  expect(await bob.team.shares(his.id)).toEqual([]);
});
