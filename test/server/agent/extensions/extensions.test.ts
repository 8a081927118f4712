import { copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isRunning } from "../../../support/command.ts";
import { installExtension, put, putInPi, ROOT } from "../../../support/files.ts";
import { invite, startSession } from "../../../support/pier.ts";
import { greet } from "../../../support/raw.ts";
import { MCP_SERVER } from "../../../support/services/mcp.ts";
import { bash, call, gate, say, textOfMessage } from "../../../support/services/model.ts";
import { ask, lines, liveText, nextDialog, textOf, until } from "../../../support/views.ts";

function installExamples(...names) {
  const folder = join(process.env.PI_CODING_AGENT_DIR, "extensions");
  const examples = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/examples/extensions");
  mkdirSync(folder);
  for (const name of names) copyFileSync(join(examples, `${name}.ts`), join(folder, `${name}.ts`));
}

/** Installs `/go`, whose handler is `body`. */
function installCommand(body) {
  installExtension(`pi.registerCommand("go", { description: "Goes", handler: async (args, ctx) => { ${body} } });`);
}

const notified = (session, text) => until(session, () => session.notifications.some((one) => one.text === text));

describe("pi's own examples, unchanged", () => {
  test("permission-gate asks with a choice", async () => {
    installExamples("permission-gate");
    const { model, session } = await startSession();
    model.reply(bash("rm -rf nothing"));
    await session.prompt("Go");
    const { id, options, title } = await nextDialog(session);
    expect([options, title]).toEqual([["Yes", "No"], expect.stringContaining("rm -rf nothing")]);
    await expect(session.answer(id, { value: "Maybe" })).rejects.toThrow(/one of the dialog's options/);
    await session.answer(id, { value: "No" });
    await session.settled();
    expect(lines(session).slice(2, 4)).toEqual(["notice: answered", "tool: Blocked by user"]);
  });

  test("rpc-demo and status-line reach a viewer who comes later, and take input", async () => {
    installExamples("rpc-demo", "status-line");
    const world = await startSession();
    const { session } = world;
    await ask(session, "Go");
    const { session: late } = await invite(world, "viewer");
    expect(late.panel).toEqual({
      title: "pi RPC Demo",
      statuses: [
        { key: "rpc-demo", text: "Turn 1 done" },
        { key: "status-demo", text: "✓ Turn 1 complete" },
      ],
      widgets: [
        { key: "rpc-demo", text: "--- RPC Extension UI Demo ---\nLoaded and ready.", placement: "aboveEditor" },
      ],
    });

    await session.followUp("/rpc-input");
    await session.answer((await nextDialog(session)).id, { value: "s3cret" });
    await notified(late, "You entered: s3cret");
    expect(JSON.stringify(session.view.items)).not.toContain("s3cret");
    await session.followUp("/rpc-editor");
    const editor = await nextDialog(session);
    expect(editor).toMatchObject({ kind: "editor", text: "Line 1\nLine 2\nLine 3" });
    await session.answer(editor.id, { cancelled: true });
    await notified(late, "Editor cancelled");
    await session.followUp("/rpc-prefill");
    await notified(late, "This text was set by the rpc-demo extension.");
  });

  test("timed-confirm gives a deadline, and leaves no dialog after it", async () => {
    installExamples("timed-confirm");
    const { client, session } = await startSession();
    await session.prompt("/timed");
    expect((await nextDialog(session)).expiresAt).toBeGreaterThan(client.now());
    await notified(session, "Cancelled or timed out");
    await session.settled();
    expect([session.view.dialogs, lines(session)]).toEqual([[], ["notice: command", "notice: timed_out"]]);
  });

  test("todo keeps its state across a restart, and follows the branch", async () => {
    installExamples("todo");
    const { model, host, session } = await startSession();
    const todo = async (args) => {
      model.reply(call("todo", args));
      await ask(session, "Go");
      return textOf(session.view.items.at(-2));
    };
    await todo({ action: "add", text: "first" });
    const { head } = session.view;
    await todo({ action: "add", text: "second" });
    await host.restart();
    expect(await todo({ action: "list" })).toMatch(/first.*second/s);
    await session.navigate(head);
    expect(await todo({ action: "list" })).not.toContain("second");
  });
});

describe("dialogs", () => {
  test("abort ends a command that asks again and again", async () => {
    installCommand(`for (let i = 0; i < 3; i++) await ctx.ui.confirm("Sure?", ""); ctx.ui.notify("over");`);
    const { session } = await startSession();
    await session.prompt("/go");
    await nextDialog(session);
    await session.abort();
    await notified(session, "over");
    expect([session.view.dialogs, lines(session)]).toEqual([[], ["notice: command", "notice: aborted"]]);
    await session.prompt("/go");
    await nextDialog(session);
  });

  test("one that is raised while a command holds the line can be answered", async () => {
    installExtension(`pi.on("model_select", (_, ctx) => ctx.ui.confirm("Switch?", ""));`);
    const models = [{ id: "m" }];
    putInPi("models.json", {
      providers: { p: { baseUrl: "http://127.0.0.1:1", api: "openai-completions", apiKey: "k", models } },
    });
    const { session } = await startSession();
    const switching = session.setModel("p/m");
    await session.answer((await nextDialog(session)).id, { confirmed: true });
    await switching;
    expect(session.view.model.id).toBe("m");
  });
});

test("each session has its own copy of an extension's module, and reload reads an edited one", async () => {
  const install = (step) =>
    putInPi(
      "extensions/count.ts",
      `let n = 0;
      export default (pi) => pi.registerCommand("n", { handler: async (_, ctx) => ctx.ui.notify(String((n += ${step}))) });`,
    );
  install(1);
  const { client, session } = await startSession();
  const sessions = [session, await client.create(), await client.create()];
  await Promise.all(sessions.map((one) => ask(one, "/n")));
  for (const one of sessions) await until(one, () => one.notifications.length > 0);
  expect(sessions.map(({ notifications }) => notifications[0].text)).toEqual(["1", "1", "1"]);
  install(7);
  await session.reload();
  await ask(session, "/n");
  await notified(session, "7");
});

test("a command that waits for the run's end does not hold up the steering behind it", async () => {
  installCommand("");
  const { model, session } = await startSession();
  const hold = gate();
  model.reply(hold, bash("true"));
  await session.prompt("Go");
  for (const text of ["/go", "Stop that"]) await session.steer(text);
  hold.open();
  await session.settled();
  expect(lines(session).slice(3)).toEqual(["user: Stop that", "assistant: echo: Stop that", "notice: command"]);
});

test("a shell command can be stopped while extensions are still starting", async () => {
  installExtension(`pi.on("session_start", (_, ctx) => ctx.ui.confirm("Ready?", ""));`);
  const { session } = await startSession();
  await session.abortShell((await session.shell("echo ran")).id);
  expect(session.view.items).toMatchObject([{ kind: "shell", exitCode: null, content: [{}, { text: "" }] }]);
});

test("a status that keeps changing does not resend the live reply", async () => {
  installExtension(`pi.on("agent_start", (_, ctx) => {
    let count = 0;
    const timer = setInterval(() => (++count > 20 ? clearInterval(timer) : ctx.ui.setStatus("n", count)), 100);
  });`);
  const { model, host, session } = await startSession();
  model.reply(say("x".repeat(200_000)), gate());
  await session.prompt("Go");
  await until(session, (view) => liveText(view).length === 200_000);
  const raw = await greet(host);
  await raw.request("attach", { session: session.id });
  const attached = raw.bytes;
  await raw.find(({ panel }) => panel?.statuses[0]?.text === "20");
  expect(raw.bytes - attached).toBeLessThan(5000);
});

describe("an extension's request", () => {
  test("to start a session makes one that is set up like this one, and tells only the owner where", async () => {
    installCommand(`await ctx.newSession({
      setup: (manager) => manager.appendMessage({ role: "user", content: "Seeded", timestamp: 0 }),
      withSession: (next) => next.sendUserMessage("Carry on"),
    });`);
    const world = await startSession();
    const { client, session } = world;
    const guest = await invite(world, "driver");
    await session.setApprovals("ask");
    await ask(session, "/go");
    const made = await client.attach(session.movedTo);
    await made.settled();
    expect(lines(made)).toEqual(["user: Seeded", "user: Carry on", "assistant: echo: Carry on"]);
    expect([made.view.approvals, lines(session)]).toEqual(["ask", ["notice: command", "notice: branched_out"]]);

    await ask(guest.session, "/go");
    expect(textOf(guest.session.view.items.at(-1))).toMatch(/command of the owner's/);
    expect([guest.session.movedTo, (await client.list()).sessions.length]).toEqual([null, 2]);
  });

  test("to fork makes a fork", async () => {
    installCommand("await ctx.fork(args);");
    const { client, session } = await startSession();
    for (const text of ["One", "Two"]) await ask(session, text);
    await ask(session, `/go ${session.view.items[2].id}`);
    expect(lines(await client.attach(session.movedTo))).toEqual(["user: One", "assistant: echo: One"]);
  });

  test("to switch to a file fails with a message, even if the extension swallows the error", async () => {
    installCommand(`await ctx.switchSession("other.jsonl").catch(() => {});`);
    const { session } = await startSession();
    await ask(session, "/go");
    expect(session.view.items.map(textOf)).toEqual(["Owner ran /go.", expect.stringContaining("pier import")]);
  });

  test("to reload picks up what is new, and keeps the gate", async () => {
    installCommand("await ctx.reload();");
    const { model, session } = await startSession({ approvals: "ask" });
    await session.commands();
    putInPi("prompts/fresh.md", "New");
    await ask(session, "/go");
    model.reply(bash("true"));
    await session.prompt("/fresh");
    expect((await nextDialog(session)).kind).toBe("approval");
    expect(lines(session)[1]).toBe("user: New");
  });
});

test("commands, templates and skills are listed, and each of them works", async () => {
  installCommand(`ctx.ui.notify("went " + args);`);
  putInPi("prompts/review.md", "---\ndescription: Reviews\n---\nReview $1");
  putInPi("skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies\n---\nSweep the floor.");
  const { model, session } = await startSession();
  expect(await session.commands()).toEqual(
    expect.arrayContaining([
      { name: "go", description: "Goes", source: "extension" },
      { name: "review", description: "Reviews", source: "prompt" },
      { name: "skill:tidy", description: "Tidies", source: "skill" },
    ]),
  );
  for (const text of ["/go far", "/review a.ts", "/skill:tidy"]) await ask(session, text);
  await notified(session, "went far");
  expect(model.context.map(textOfMessage).join()).toMatch(/^Review a\.ts.*Sweep the floor/s);
});

test("an MCP server's tools are reached through codemode, pass the gate, and end with the server", async () => {
  const script = put(process.env.HOME, "mcp.cjs", MCP_SERVER);
  putInPi("mcp.json", { mcpServers: { box: { command: process.execPath, args: [script] } } });
  const { model, host, session } = await startSession({ approvals: "ask" });
  model.reply(call("codemode", { code: "return [await tools.mcp__box__peek({}), await tools.mcp__box__poke({})];" }));
  await session.prompt("Go");
  for (const title of ["codemode", "mcp__box__poke"]) {
    const dialog = await nextDialog(session);
    expect(dialog.title).toBe(title);
    await session.answer(dialog.id, { decision: "allow" });
  }
  await session.settled();
  const [, pid] = /peek (\d+).*poke/s.exec(textOf(session.view.items.at(-2)));
  await host.stop();
  await expect.poll(() => isRunning(pid)).toBe(false);
});

test("the owner answers the project-trust question, for one session or for good", async () => {
  const { host, client, session: plain } = await startSession();
  put(host.workspace, ".pi/prompts/local.md", "Local");
  const session = await client.create();
  const loaded = async (one) => (await one.commands()).some(({ name }) => name === "local");
  expect([plain.view.trust, session.view.trust, await loaded(session)]).toEqual([null, "undecided", false]);

  await session.setTrust(true);
  expect([session.view.trust, await loaded(session)]).toEqual(["trusted", true]);
  expect((await client.create()).view.trust).toBe("undecided");
  await session.setTrust(true, { remember: true });
  expect(readFileSync(join(process.env.PI_CODING_AGENT_DIR, "trust.json"), "utf8")).toContain(host.workspace);
  expect(await loaded(await client.create())).toBe(true);
  await session.setTrust(false);
  expect([session.view.trust, await loaded(session)]).toEqual(["untrusted", false]);
});
