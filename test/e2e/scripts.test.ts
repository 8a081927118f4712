import { stripVTControlCharacters } from "node:util";
import { expect, test } from "vitest";
import { dollarsOrNone } from "../../bin/flags.ts";
import { drawProposedEdit } from "../../client/cli/diffs.ts";
import { linkId, sessionId, shortIds } from "../../client/cli/ids.ts";
import { launch, PIER, pier } from "../support/command.ts";
import { installExtension, put } from "../support/files.ts";
import { scriptModel, startServer, startSession } from "../support/pier.ts";
import { bash, call, gate, say, usage } from "../support/services/model.ts";
import { findProgram } from "../support/services/programs.ts";
import { header, toJsonl } from "../support/session-files.ts";
import { addPaidModel } from "../support/tasks.ts";
import { startTeam } from "../support/team.ts";
import { lines, until } from "../support/views.ts";

const envFor = ({ url, token }) => ({ PIER_URL: url, PIER_TOKEN: token });

function inTerminal(line, host) {
  const command = `stty cols 120 rows 20; "${process.execPath}" "${PIER}" ${line}`;
  return launch("script", ["-qec", command, "/dev/null"], { env: { ...envFor(host), TERM: "xterm" }, input: null });
}

test("a prefix stands for the one id that has it, among archived sessions and links too", async () => {
  const client = await (await startServer()).connect();
  for (const id of ["ab", "abc", "xy-1", "xy-2"]) await client.import(toJsonl([header({ id })]));
  await (await client.attach("xy-2")).archive();
  expect(await Promise.all(["ab", " abc ", "none"].map((id) => sessionId(client, id)))).toEqual(["ab", "abc", "none"]);
  await expect(sessionId(client, "xy")).rejects.toThrow(/2 sessions start with xy.*xy-1, xy-2/);
  await expect(sessionId(client, " ")).rejects.toThrow(/empty/);
  const { link } = await client.share("ab");
  expect(await linkId(client, link.id.slice(0, 3))).toBe(link.id);

  const ids = ["0199aaaa-0001-7abc", "0199aaaa-0001-7bbb", "0199aaaa-0002-7abc"].map((id) => `${id}-8000-000000000000`);
  expect([...shortIds([...ids, "my-imported-session"]).values()]).toEqual([
    "0199aaaa-0001-7a",
    "0199aaaa-0001-7b",
    "0199aaaa-0002",
    "my-imported-session",
  ]);
});

test("a cap is an amount or none", () => {
  expect(["2.50", "$3", "0", "None"].map(dollarsOrNone)).toEqual([2.5, 3, 0, "none"]);
  for (const text of ["", "-1", "1,5", "lots"]) expect(() => dollarsOrNone(text), text).toThrow(/US dollars/);
});

test("-p fails if its prompt is taken off the queue, and does not print another prompt's answer", async () => {
  const { model, host, session } = await startSession();
  const theirs = gate();
  model.reply(theirs, say("Theirs"));
  await session.prompt("From the browser");
  await theirs.reached;
  const printing = pier(["-p", "Mine", "--session", session.id], { env: envFor(host) });
  await until(session, ({ queue }) => queue[0]?.preview === "Mine");
  await session.removeQueued(session.view.queue[0].id);
  expect(await printing).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("taken off the queue") });
  theirs.open();
});

test("the flags set approvals and the cap, ls shows the outcome and the cost, and abort and rm take prefixes", async () => {
  const model = await scriptModel();
  addPaidModel(model);
  const host = await startServer();
  const [client, env] = [await host.connect(), envFor(host)];
  model.reply(call("read", { path: "none" }), usage(2e6, 0));
  const capped = await pier(["-p", "Go", "--model", "paid/m", "--spending-cap", "1.5", "--approvals", "ask"], { env });
  expect(capped).toMatchObject({ code: 1, stderr: expect.stringContaining("its spending cap is $1.50") });
  const [{ id }] = (await client.list()).sessions;
  const session = await client.attach(id);
  expect(session.view.approvals).toBe("ask");
  expect((await pier(["ls"], { env })).stdout).toMatch(new RegExp(`^${id}  idle .*  Go  \\S+  failed  \\$2.00\\n$`));

  const [hold, start] = [gate(), id.slice(0, 4)];
  model.reply(bash("true"));
  model.reply(hold);
  const again = pier(["-p", "On", "--session", start, "--spending-cap", "none", "--approvals", "off"], { env });
  await hold.reached;
  expect(await pier(["abort", start], { env })).toEqual({ code: 0, stdout: "", stderr: "" });
  expect((await again).stderr).toContain("The run was stopped.");

  expect(await pier(["rm", start, "missing"], { env })).toMatchObject({ code: 1, stdout: "" });
  expect(await pier(["rm", start], { env })).toEqual({ code: 0, stdout: `${id}\n`, stderr: "" });
  expect((await client.list()).sessions).toEqual([]);
});

test("attach shows changes as diffs, lists the commands, and keeps an unknown one from the model", async () => {
  installExtension(
    `pi.registerCommand("hello", { description: "Greets", handler: async (_, { ui }) => ui.notify("Ahoy") });`,
  );
  const { model, host, session } = await startSession({ approvals: "ask" });
  put(host.workspace, "a.txt", "one\ntwo\n");
  model.reply(call("edit", { path: "a.txt", edits: [{ oldText: "two", newText: "2\x1b[2J" }] }));
  model.reply(call("write", { path: "b.txt", content: `${"long ".repeat(20)}\n`.repeat(300) }));
  model.reply(say("Written"));
  const input = ["/help", "/hlep", "/queue /nope x", "/abort now", "/hello", "/etc/hosts is odd", "y", "y"].join("\n");
  const { code, stdout } = await pier(["attach", session.id], { env: envFor(host), input });

  expect(stdout).toMatch(
    /\/queue TEXT .*\/hello +Greets\n.*no command \/hlep.*no command \/nope.*nothing after.*Ahoy/s,
  );
  expect(stdout).toContain("Allow edit?\na.txt\n  @@\n  -two\n  +2\\x1b[2J\n");
  expect(stdout).toContain("  @@ -1,2 +1,2 @@\n   one\n  -two\n  +2\\x1b[2J\n");
  expect(stdout).toMatch(/ {2}\+long .*\n {2}… and 101 more lines\nWritten\n$/);
  expect([code, stdout.includes("\x1b")]).toEqual([1, false]);
  expect(lines(session).filter((line) => line.startsWith("user"))).toEqual(["user: /etc/hosts is odd"]);
  expect(drawProposedEdit(JSON.stringify({ path: "a", edits: [], oldText: "unseen" }))).toBeUndefined();
});

test.skipIf(!findProgram("script"))("in a terminal, Escape stops the run, and ls has short ids", async () => {
  const { model, host, session } = await startSession();
  const hold = gate();
  model.reply(say("Working"), hold, say(" still"), gate());
  await session.prompt("Go");
  const { child, printed, ended } = inTerminal(`attach ${session.id.slice(0, 5)}`, host);
  await printed(/Working/);
  child.stdin.write("\x1b[Dtyped");
  await printed(/typed/);
  hold.open();
  await printed(/still/);
  expect(session.view.paused).toBe(null);
  child.stdin.write("\x1b");
  await until(session, ({ run, paused }) => run === null && paused === "aborted");
  child.stdin.write("\x03");
  expect((await ended).code).toBe(0);

  const { stdout } = await inTerminal("ls", host).ended;
  expect(stripVTControlCharacters(stdout)).toMatch(new RegExp(`^${session.id.slice(0, 13)}  stopped  -  .*  Go  /`));
});

test.skipIf(!findProgram("script"))("in a terminal, ls says whose a session is, or was", async () => {
  const { host, admin, add } = await startTeam();
  const [ann, bob] = [await add("Ann"), await add("Bob")];
  await ann.create({ name: "Hers" });
  await bob.team.share((await bob.create({ name: "His" })).id, "team", "viewer");
  await admin.team.remove(ann.id);

  const { stdout } = await inTerminal("ls", host).ended;
  expect(stdout).toMatch(/ Hers .* \(was Ann's\)/);
  expect(stdout).toMatch(/ His .* \(Bob's\)/);
});
