import { randomUUID } from "node:crypto";
import { request } from "node:http";
import { expect, test } from "vitest";
import { advanceClock } from "../../support/clock.ts";
import { bearer } from "../../support/dialects.ts";
import { holdSession } from "../../support/holder.ts";
import { greet } from "../../support/raw.ts";
import { conversation, header, toJsonl } from "../../support/session-files.ts";
import { listed, onBothDatabases, refusal, startTeam } from "../../support/team.ts";
import { ask, lines, until } from "../../support/views.ts";

onBothDatabases((database) => {
  test("a member's sessions are absent from others' lists, search, links, keys and list updates", async () => {
    const { admin, add } = await startTeam(await database());
    const [ann, bob] = [await add("Ann"), await add("Bob")];
    const watcher = await greet(bob);
    await watcher.request("watchList", { watch: true });
    const own = await admin.create({ key: "same", name: "zebra of the owner" });
    const secret = await ann.create({ key: "same", name: "zebra of Ann" });
    await ask(secret, "zebra");
    const { link } = await ann.share(secret.id);
    const doomed = await ann.create();
    await ann.delete(doomed.id, { key: "twice" });
    await ann.delete(doomed.id, { key: "twice" });
    await until(ann.sessions, ({ sessions }) => sessions.length === 1);

    // Bob's first update after the one that `watchList` sends is for a session of his own.
    const his = await bob.create({ key: "same" });
    await watcher.find(({ sessions }) => sessions?.length === 1);
    expect(watcher.messages.filter(({ sessions }) => sessions?.length === 0)).toHaveLength(1);
    expect([await listed(admin), await listed(ann), await listed(bob)]).toEqual([[own.id], [secret.id], [his.id]]);

    const found = async (client) => [...new Set((await client.search("zebra")).hits.map(({ session }) => session.id))];
    expect([await found(admin), await found(ann), await found(bob)]).toEqual([[own.id], [secret.id], []]);
    expect([await ann.links(), await bob.links()]).toEqual([[link], []]);
    expect(await refusal(bob.revoke(link.id))).toBe("not_found");
    expect(await refusal(bob.list({ user: ann.id }))).toBe("forbidden");
    expect(JSON.stringify(watcher.messages)).not.toContain(secret.id);

    // What an admin can see.
    expect((await admin.list({ user: ann.id })).sessions).toMatchObject([{ id: secret.id, owner: { name: "Ann" } }]);
    expect(lines(await admin.attach(secret.id))).toEqual(lines(secret));
  });

  test("a share gives one role in one session, to a person or the team, and a change takes effect at once", async () => {
    const { admin, add } = await startTeam(await database());
    const [ann, bob, cy] = [await add("Ann"), await add("Bob"), await add("Cy")];
    const parent = await ann.create();
    await ask(parent, "zebra");
    const session = await ann.fork(parent.id);
    const inList = (client, count) => until(client.sessions, (view) => view.loaded && view.sessions.length === count);
    await inList(bob, 0);

    await ann.team.share(session.id, bob.id, "viewer");
    const [line] = (await inList(bob, 1)).sessions;
    expect(line).toMatchObject({ id: session.id, owner: { id: ann.id, name: "Ann" } });
    expect(line.forkOf).toBeUndefined();
    expect((await bob.search("zebra")).hits.map((hit) => hit.session.id)).toEqual([session.id, session.id]);
    const bobs = await bob.attach(session.id);
    expect([session.role, bobs.role]).toEqual(["owner", "viewer"]);
    expect(await refusal(bobs.prompt("No"))).toBe("forbidden");
    expect(await (await bob.export(session.id)).text()).not.toContain(parent.id);
    expect(await listed(cy)).toEqual([]);

    await ann.team.share(session.id, "team", "driver");
    await expect.poll(() => bobs.role).toBe("driver");
    await bob.setName("Ann");
    await ask(bobs, "From Bob");
    expect(bobs.view.items.at(-2).by).toEqual({ name: "Bob", role: "driver", user: bob.id });
    const present = () => session.presence.people.map(({ name, role }) => `${name} ${role}`);
    await expect.poll(present).toEqual(["Ann owner", "Bob driver"]);
    expect([await listed(cy), await listed(admin)]).toEqual([[session.id], [session.id]]);
    expect((await ann.team.shares(session.id)).map(({ name, role }) => [name, role])).toEqual([
      ["The team", "driver"],
      ["Bob", "viewer"],
    ]);

    const his = await bob.create();
    await ann.team.share(session.id, "team", null);
    await ann.team.share(session.id, bob.id, null);
    await expect.poll(() => bobs.error?.code).toBe("not_found");
    await until(bob.sessions, ({ sessions }) => sessions.length === 1 && sessions[0].id === his.id);
    await expect.poll(present).toEqual(["Ann owner"]);
    await ask(his, "His own goes on");
  });

  test("a file or a terminal that names another's session does not reach it", async () => {
    const { add, host } = await startTeam(await database());
    const [ann, bob] = [await add("Ann"), await add("Bob")];
    const secret = await ann.create();
    await ask(secret, "Private");
    const file = (length) => toJsonl([header({ id: secret.id, cwd: host.workspace }), ...conversation(length)]);

    const { session: copy } = await bob.import(file(2));
    expect(copy).not.toBe(secret.id);
    expect(await bob.import(file(4))).toMatchObject({ session: copy, added: 2, warnings: [] });
    expect(await listed(bob)).toEqual([copy]);
    expect((await ann.import(await (await ann.export(secret.id)).text())).session).toBe(secret.id);
    expect(await refusal(holdSession(bob, secret.id))).toBe("not_found");

    const terminal = await holdSession(bob, randomUUID());
    const moving = { holder: "other", session: randomUUID(), machine: "laptop", from: secret.id };
    await bob.sendAsHolder("hold", { ...moving, header: { version: 3, timestamp: "", cwd: "/" } });
    expect(await listed(bob)).toContain(terminal.session);
    await ask(secret, "Still");
    expect([lines(secret).length, secret.movedTo, await listed(ann)]).toEqual([4, null, [secret.id]]);
  });

  test("a token that is limited to a workspace has only the sessions there, and makes no other token", async () => {
    const { admin, add, directory, host } = await startTeam(await database());
    const [app, apple] = [directory("app"), directory("app😀le")];
    const ann = await add("Ann", { admin: true });
    const [inside, beside] = [
      await ann.create({ cwd: app, name: "zebra" }),
      await ann.create({ cwd: apple, name: "zebra" }),
    ];
    const limitedTo = async (workspace) => {
      const { token } = await admin.team.createToken({ user: ann.id, workspace });
      return host.connect({ token });
    };
    const script = await limitedTo(`${app}/`);

    expect([await listed(script), await listed(await limitedTo(apple))]).toEqual([[inside.id], [beside.id]]);
    expect((await script.search("zebra")).hits).toHaveLength(1);
    expect((await script.create()).view.cwd).toBe(app);
    expect(await refusal(script.attach(beside.id))).toBe("not_found");
    expect(await refusal(script.create({ cwd: apple }))).toBe("bad_directory");
    expect(await refusal((await script.attach(inside.id)).setDirectory(apple))).toBe("bad_directory");
    for (const attempt of [script.team.createToken(), script.devices.offer(), script.team.users()]) {
      expect(await refusal(attempt)).toBe("forbidden");
    }
  });
});

test("an admin's terminal and files add nothing to a member's session that has the same id", async () => {
  const { admin, add, host } = await startTeam();
  const ann = await add("Ann");
  const { session: id, send } = await holdSession(ann);
  await send("release");
  expect(await refusal(holdSession(admin, id))).toBe("forbidden");

  const file = toJsonl([header({ id, cwd: host.workspace }), ...conversation(2)]);
  const imported = await admin.import(file);
  expect(imported.session).not.toBe(id);
  expect(await admin.import(file)).toMatchObject({ session: imported.session, added: 0 });
  expect((await ann.attach(id)).view.items).toEqual([]);
});

test("a member's upload that trickles is cut off, so that other imports go on", async () => {
  const { admin, add, host } = await startTeam();
  const ann = await add("Ann");
  const file = toJsonl([header({ cwd: host.workspace }), ...conversation(2)]);
  const upload = request(`${host.url}/api/sessions/import`, { method: "POST", headers: bearer(ann) });
  let status = 0;
  upload.on("response", ({ statusCode }) => {
    status = statusCode;
    upload.end();
  });
  upload.write(file);
  const trickle = () => {
    advanceClock(5 * 60_000);
    if (!status) upload.write("\n");
    return status;
  };
  await expect.poll(trickle).toBe(413);
  expect((await admin.import(file)).added).toBe(2);
});
