import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { COMMANDS } from "../../../protocol/index.ts";
import { PI_TOOLS, toAccountSettings } from "../../../server/accounts/settings.ts";
import { TABLE } from "../../../server/commands/table/index.ts";
import { openRpc } from "../../support/dialects.ts";
import { ROOT } from "../../support/files.ts";
import { connectTo } from "../../support/pier.ts";
import { listed, refusal, startTeam } from "../../support/team.ts";
import { ask, lines } from "../../support/views.ts";

async function startHost(grants) {
  const authenticate = (_, token) => grants[token] && { role: "member", user: token, ...grants[token] };
  const world = await startTeam({ authenticate, directAccess: false, tools: [] });
  return { ...world, signIn: (token) => connectTo(world.host.url, token) };
}

test("a host's members get private sessions with no sandbox, and know nothing of each other or of the team", async () => {
  const leaving = new AbortController();
  const grants = { ann: { name: "Sam", signal: leaving.signal }, bob: { name: "Sam" } };
  const { admin, host, signIn } = await startHost(grants);
  const [ann, again, bob] = await Promise.all(["ann", "ann", "bob"].map(signIn));
  expect(again.access).toEqual(ann.access);
  const session = await ann.create();
  await ask(session, "Hello");
  expect([session.view.sandbox, session.view.items[0].by.name]).toEqual([undefined, "Sam"]);

  await admin.team.add({ name: "Staff" });
  await admin.team.share((await admin.create()).id, "team", "viewer");
  expect([await listed(ann), await listed(bob), await ann.team.people()]).toEqual([[session.id], [], []]);
  expect(await refusal(bob.attach(session.id))).toBe("not_found");
  expect(await refusal(ann.team.share(session.id, "team", "viewer"))).toBe("forbidden");
  expect(await refusal(ann.team.createToken())).toBe("invalid_request");
  expect((await admin.team.people()).map(({ name }) => name)).toEqual(["Staff"]);

  leaving.abort();
  await expect.poll(() => ann.error?.code).toBe("unauthorized");
  grants.ann = { name: "Samantha", budget: 0 };
  await host.restart();
  const back = await (await signIn("ann")).attach(session.id);
  expect(lines(back)).toEqual(["user: Hello", "assistant: echo: Hello"]);
  await expect(back.prompt("No")).rejects.toThrow(/Samantha has spent/);
});

test("a host removes a user by its own id of them, and a later grant starts afresh", async () => {
  const { admin, signIn } = await startHost({ ann: { name: "Ann" } });
  const ann = await signIn("ann");
  const session = await ann.create();
  await admin.team.remove("ann");
  await expect.poll(() => ann.error?.code).toBe("unauthorized");
  expect([await listed(admin), await listed(await signIn("ann"))]).toEqual([[session.id], []]);
});

test("directAccess: false takes the shell, terminals and files away from everybody", async () => {
  const { admin, host } = await startHost({});
  const session = await admin.create();
  expect(admin.directAccess).toBe(false);
  const attempts = [
    ...[session.shell("ls"), session.terminals.open({ cols: 80, rows: 24 }), session.files.list()],
    ...[session.files.read("a"), session.files.changes(), admin.browse(), admin.piSessions()],
    ...[admin.create({ worktree: true }), admin.fork(session.id, { worktree: true })],
  ];
  expect(await Promise.all(attempts.map(refusal))).toEqual(attempts.map(() => "forbidden"));

  const rpc = await openRpc(host, `?session=${session.id}`);
  const requests = { bash: { command: "ls" }, export_html: {}, switch_session: { sessionPath: "a.jsonl" } };
  for (const [type, fields] of Object.entries(requests)) {
    await expect(rpc.ask(type, fields), type).rejects.toThrow(/offers no shell/);
  }
});

test("every command on a session's directory counts as direct access", async () => {
  const groups = await Promise.all(
    ["review", "undo", "worktrees", "terminals", "files"].map(
      (name) => import(`../../../server/commands/table/${name}.ts`),
    ),
  );
  const names = groups.flatMap((group) => Object.values(group).flatMap(Object.keys)).filter((name) => name in COMMANDS);
  expect(names).toContain("readFile");
  expect(names.filter((name) => !TABLE[name].directAccess)).toEqual([]);
});

test("members need a sandbox unless the host has taken away both direct access and all of pi's tools", async () => {
  const piTools = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/core/tools/index.js");
  expect(new Set(PI_TOOLS)).toEqual((await import(pathToFileURL(piTools).href)).allToolNames);
  const needsNone = (options) => toAccountSettings(options).isHostOutOfReach;
  expect([[], ["lookup"]].map((tools) => needsNone({ tools, directAccess: false }))).toEqual([true, true]);
  for (const tools of [undefined, ["read"], ["+lookup"], ["-bash"], ["*"]]) {
    expect(needsNone({ tools, directAccess: false }), String(tools)).toBe(false);
  }
  expect(needsNone({ tools: [] })).toBe(false);
});
