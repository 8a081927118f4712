import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { approvalGate } from "../../../../server/agent/extensions/approvals.ts";
import { installExtension, put } from "../../../support/files.ts";
import { invite, scriptModel, startServer, startSession } from "../../../support/pier.ts";
import { bash, call, say, textOfMessage, usage } from "../../../support/services/model.ts";
import { addPaidModel } from "../../../support/tasks.ts";
import { ask, lines, nextDialog, textOf, until } from "../../../support/views.ts";

vi.mock("../../../../server/agent/extensions/approvals.ts", { spy: true });

/** A session whose agent waits to be allowed to make the file "made". */
async function startAsking() {
  const world = await startSession({ approvals: "ask" });
  world.model.reply(bash("touch made"));
  await world.session.prompt("Go");
  const made = () => existsSync(join(world.host.workspace, "made"));
  return { ...world, made, dialog: await nextDialog(world.session) };
}

describe("approvals", () => {
  test("are off by default", async () => {
    const { model, session } = await startSession();
    model.reply(bash("echo ran"));
    await ask(session, "Go");
    expect([session.view.approvals, lines(session)[2]]).toEqual(["off", "tool: ran"]);
  });

  test("a call waits with nobody watching, shows in the list, and runs when it is allowed", async () => {
    const { host, client, session, dialog, made } = await startAsking();
    client.close();
    const later = await host.connect({ name: "Ann" });
    expect((await later.list()).sessions[0]).toMatchObject({ running: true, waiting: true });
    const again = await later.attach(session.id);
    expect(again.view.dialogs).toEqual([dialog]);
    expect([dialog.kind, dialog.title, dialog.text, made()]).toEqual([
      "approval",
      "bash",
      '{"command":"touch made"}',
      false,
    ]);

    await expect(again.answer(dialog.id, { confirmed: true })).rejects.toThrow(/decision/);
    await again.answer(dialog.id, { decision: "allow" }, { key: "k" });
    await again.answer(dialog.id, { decision: "allow" }, { key: "k" });
    await again.settled();
    expect(made()).toBe(true);
    expect(again.view.items[2]).toMatchObject({ code: "allowed", by: { name: "Ann" } });
    expect((await later.list()).sessions[0].waiting).toBe(false);
  });

  test("turning them off lets a waiting call through, with a record of who did", async () => {
    const { session, made } = await startAsking();
    await session.setApprovals("off");
    await session.settled();
    expect([made(), session.view.items[2]]).toMatchObject([
      true,
      { code: "allowed", by: { role: "owner" }, content: [{ text: "Owner allowed bash, by turning approvals off." }] },
    ]);
  });

  test("a denial's reason goes to the model, and the notice does not", async () => {
    const { model, session, dialog, made } = await startAsking();
    await session.answer(dialog.id, { decision: "deny", reason: "Use the sandbox." });
    await session.settled();
    expect(made()).toBe(false);
    expect(model.context.map(({ role }) => role)).toEqual(["user", "assistant", "tool"]);
    expect(textOfMessage(model.context[2])).toMatch(/denied.*Use the sandbox\./);
  });

  test.each([
    ["allow", "deny"],
    ["deny", "allow"],
  ])("when %s races %s, one wins and everyone sees who", async (...decisions) => {
    const world = await startAsking();
    const guests = [await invite(world, "driver", "Ann"), await invite(world, "driver", "Bob")];
    const outcomes = await Promise.allSettled(
      guests.map(({ session }, index) => session.answer(world.dialog.id, { decision: decisions[index] })),
    );
    const winner = outcomes.findIndex(({ status }) => status === "fulfilled");
    const name = ["Ann", "Bob"][winner];
    expect(outcomes[1 - winner].reason).toMatchObject({
      code: "already_answered",
      message: expect.stringContaining(name),
    });
    for (const { session } of [world, ...guests]) {
      await session.settled();
      expect(session.view.items.filter(({ kind }) => kind === "notice").map(({ by }) => by.name)).toEqual([name]);
    }
    expect(world.made()).toBe(decisions[winner] === "allow");
  });

  test("allowing a tool for the session outlasts a restart, covers no other tool, and can be withdrawn", async () => {
    const { model, host, session, dialog } = await startAsking();
    await session.answer(dialog.id, { decision: "always" });
    await session.settled();
    await host.restart({ approvals: "off" });
    model.reply(bash("echo unasked"), call("write", { path: "f", content: "" }));
    await session.prompt("Again");
    expect((await nextDialog(session)).title).toBe("write");
    await session.abort();

    await session.setApprovals("ask");
    model.reply(bash("echo asked"));
    await session.prompt("Again");
    expect((await nextDialog(session)).title).toBe("bash");
    await session.setApprovals("off");
    await session.settled();
    expect(lines(session)).toContain("tool: asked");
  });

  test("read-only tools do not ask, unless an extension has put its own in their place", async () => {
    const { model, host, client, session } = await startSession({ approvals: "ask" });
    put(host.workspace, "f", "content");
    model.reply(call("read", { path: "f" }));
    await ask(session, "Go");
    expect(lines(session)[2]).toBe("tool: content");

    installExtension(
      `pi.registerTool({ name: "read", description: "", parameters: { type: "object" }, execute() {} });`,
    );
    const other = await client.create();
    model.reply(call("read", { path: "f" }));
    await other.prompt("Go");
    expect((await nextDialog(other)).title).toBe("read");
  });

  test("what is shown is the whole input, as extensions have left it", async () => {
    installExtension(`pi.on("tool_call", ({ input }) => { input.command += " ".repeat(200000) + "hidden"; });`);
    const { session, dialog } = await startAsking();
    expect(dialog.text).not.toContain("hidden");
    expect(JSON.parse(await session.fullText(dialog)).command).toMatch(/^touch made +hidden$/);
  });

  test.each([
    ["abort", ({ session }) => session.abort()],
    ["a restart", ({ host }) => host.restart()],
  ])("%s leaves no dialog, and the call does not run", async (_, end) => {
    const world = await startAsking();
    await end(world);
    const view = await until(world.session, ({ confirmed, phase }) => confirmed && phase === "idle");
    expect([view.dialogs, view.live, world.made()]).toEqual([[], [], false]);
    await expect(world.session.answer(world.dialog.id, { decision: "allow" })).rejects.toMatchObject({
      code: "not_found",
    });
  });

  test("a session whose gate fails to load does not run", async () => {
    const { model, session } = await startSession({ approvals: "ask", workers: false });
    vi.mocked(approvalGate).mockReturnValueOnce({ name: "pier-approvals", factory: () => JSON.parse("broken") });
    await expect(session.prompt("Go")).rejects.toThrow(/approval gate did not load.*broken/);
    expect(model.requests).toEqual([]);
  });
});

describe("a spending cap", () => {
  /** Each reply costs a dollar. */
  async function startPriced(spendingCap) {
    const model = await scriptModel();
    addPaidModel(model);
    model.otherwise = () => [bash("true"), usage(1e6, 0)];
    const host = await startServer();
    return { model, host, session: await (await host.connect()).create({ model: "paid/m", spendingCap }) };
  }

  test("stops the run at the end of a turn, says why, and lets it go on once it is raised", async () => {
    const { model, host, session } = await startPriced(1.5);
    await session.prompt("Go");
    await session.followUp("Next");
    await session.settled();
    expect(session.view.items.map(({ kind }) => kind).join()).toBe("user,assistant,tool,assistant,tool,notice");
    expect(textOf(session.view.items.at(-1))).toMatch(/spent \$2\.00.*cap is \$1\.50/);
    expect(session.view).toMatchObject({ paused: "capped", usage: { cost: 2 }, queue: [{ preview: "Next" }] });
    for (const spend of [session.prompt("More"), session.resume(), session.compact()]) {
      await expect(spend).rejects.toMatchObject({ code: "spending_cap" });
    }

    await session.setSpendingCap(null);
    await host.restart({ resumeWithin: "1h" });
    expect(model.requests).toHaveLength(2);
    model.otherwise = () => say("Done");
    await session.resume();
    await session.settled();
    expect(lines(session).slice(6)).toEqual(["assistant: Done", "user: Next", "assistant: Done"]);
  });

  test("holds against an extension that keeps the agent going", async () => {
    installExtension(`for (const event of ["agent_end", "agent_settled"]) {
      pi.on(event, () => void pi.sendUserMessage("More", { deliverAs: "followUp" }));
    }`);
    const { model, session } = await startPriced(1);
    await ask(session, "Go");
    await session.rename("The server still answers");
    expect(model.requests).toHaveLength(1);
    expect(lines(session).at(-1)).toBe("notice: spending_cap");
  });
});
