import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { openEditor, reachBy, startEditor } from "../support/editor.ts";
import { PIXEL, put, putInPi, temporaryDirectory } from "../support/files.ts";
import { invite, scriptModel, startServer } from "../support/pier.ts";
import { bash, call, fail, gate, say, textOfMessage, think } from "../support/services/model.ts";
import { startProxy } from "../support/services/proxy.ts";
import { SOAKING } from "../support/soak.ts";

const IMAGE = { type: "image", mimeType: "image/png", data: Buffer.from(PIXEL).toString("base64") };
const NOTICES = { session: { notices: {} } };
const linkTo = (path) => ({ type: "resource_link", name: "file", uri: pathToFileURL(path).href });
const promptsIn = ({ view }) => view.items.filter(({ kind }) => kind === "user");

async function startBehindProxy(options) {
  let proxy = null;
  const before = async (host) => {
    proxy = await startProxy(host);
    reachBy(proxy.url, host.token);
  };
  const world = await startEditor({ capabilities: NOTICES, ...options, before });
  const goOffline = async () => {
    const known = world.editor.all("notice").length;
    proxy.goOffline();
    await expect.poll(() => world.editor.all("notice")[known]?.title).toContain("Reconnecting");
  };
  return { ...world, proxy, goOffline };
}

describe("prompts", () => {
  test("a reply streams, and a browser watches and takes turns", async () => {
    const { model, editor, session } = await startEditor();
    const middle = gate();
    model.reply(think("Hm"), say("One, "), middle, say("two."));
    const turn = editor.prompt("Count");
    await editor.shows("One, ");
    await expect.poll(() => session.view.live[0]?.content.at(-1).text).toBe("One, ");

    const later = gate();
    model.reply(later, say("Three."));
    await session.followUp("Go on");
    middle.open();
    // The editor's turn ends although the browser's run is still going.
    expect(await turn).toBe("end_turn");
    expect(editor.said()).toBe("One, two.");
    expect(editor.said("agent_thought_chunk")).toBe("Hm");

    const queued = editor.prompt("Mine");
    await expect.poll(() => session.view.queue.map(({ preview }) => preview)).toEqual(["Mine"]);
    later.open();
    expect(await queued).toBe("end_turn");
    expect(editor.said()).toBe("One, two.Three.echo: Mine");
    expect(editor.said("user_message_chunk")).toBe("Go on");
    expect(editor.all("session_info_update").at(-1).title).toBe("Count");
    expect(editor.all("usage_update").at(-1)).toMatchObject({ used: 15, cost: { currency: "USD" } });
  });

  test("images, links and embedded files reach the agent", async () => {
    const { model, host, editor, session } = await startEditor();
    const path = put(host.workspace, "my notes.txt", "saved");
    const unsaved = { type: "resource", resource: { uri: `${pathToFileURL(path)}#L1`, text: "not saved yet" } };
    const binary = { type: "resource", resource: { uri: "file:///tmp/data.bin", blob: btoa("\0\x01") } };
    await editor.prompt(linkTo(path), " and", unsaved, IMAGE, binary);

    const sent = textOfMessage(model.context[0]);
    expect(sent).toContain(`\`${path}\` and \`${path}#L1\``);
    expect(sent).toContain(`<file name="${path}#L1">\nnot saved yet\n</file>`);
    expect(readFileSync(sent.match(/\/\S+data\.bin/g).at(-1), "latin1")).toBe("\0\x01");
    await session.settled();
    expect(promptsIn(session)[0].content.map(({ type }) => type)).toEqual(["text", "image"]);

    const audio = { type: "audio", mimeType: "audio/wav", data: "" };
    await expect(editor.prompt(audio)).rejects.toMatchObject({
      code: -32602,
      message: expect.stringContaining("audio"),
    });
    await expect(editor.prompt(" ")).rejects.toThrow("The prompt is empty");
  });

  test("a failed run is an error with the model's reason, and the next prompt runs", async () => {
    const { model, editor, session } = await startEditor();
    model.reply(fail(400, "No such model"));
    await expect(editor.prompt("Go")).rejects.toThrow(/The model failed.*No such model/);
    expect(await editor.prompt("Again")).toBe("end_turn");
    expect(editor.said()).toBe("echo: Again");

    model.reply(fail(400, "Out of credit"));
    await session.followUp("From the browser");
    await editor.shows("Out of credit");
  });

  test("a long reply arrives whole, and one that an extension rewrote is sent again", async () => {
    const censor = (pi) =>
      pi.on("message_end", ({ message }) => {
        if (message.role !== "assistant" || message.content[0].text !== "Secret") return undefined;
        return { message: { ...message, content: [{ type: "text", text: "Hidden" }] } };
      });
    const { model, editor } = await startEditor({ server: { extensions: [censor] } });
    const long = "ü long ".repeat(30_000);
    model.reply(say(long));
    await editor.prompt("Go");
    expect(editor.said()).toBe(long);

    editor.updates.length = 0;
    const end = gate();
    model.reply(say("Secret"), end);
    const turn = editor.prompt("Tell");
    await editor.shows("Secret");
    end.open();
    await turn;
    expect(editor.said()).toBe("Secret\n\nThe reply was rewritten:\n\nHidden");
  });

  test("cancelling stops the editor's own work, and nobody else's", async () => {
    const { model, editor, session } = await startEditor();
    model.reply(say("Start"), gate());
    const own = editor.prompt("Go");
    await editor.shows("Start");
    await editor.cancel();
    expect(await own).toBe("cancelled");
    expect(editor.said()).toBe("Start");
    await expect.poll(() => session.view.paused).toBe("aborted");

    const theirs = gate();
    model.reply(theirs, say("Theirs"));
    await session.prompt("From the browser");
    await theirs.reached;
    const cancelling = new AbortController();
    const params = { prompt: [{ type: "text", text: "Never mind" }] };
    const queued = editor.request("session/prompt", params, { cancellationSignal: cancelling.signal });
    await expect.poll(() => session.view.queue).toHaveLength(1);
    cancelling.abort();
    expect(await queued).toEqual({ stopReason: "cancelled" });
    theirs.open();
    await editor.shows("Theirs");
    await session.settled();
    expect(promptsIn(session)).toHaveLength(2);

    model.reply(say("Third"), gate());
    const stopped = editor.prompt("Go");
    await expect.poll(() => session.view.live[0]?.content[0]?.text).toBe("Third");
    await session.abort();
    expect(await stopped).toBe("cancelled");
    expect(editor.said()).toContain("Bo stopped the run.");
  });

  test("a cancel that comes as the next person's prompt is starting does not stop it", async () => {
    const [mine, hook] = [gate(), gate()];
    const slow = (pi) => pi.on("input", ({ text }) => (text === "Theirs" ? hook() : undefined));
    const { model, editor, session } = await startEditor({ server: { extensions: [slow] } });
    model.reply(mine, say("Done."));
    const turn = editor.prompt("Mine");
    await mine.reached;
    await session.followUp("Theirs");
    mine.open();
    await Promise.all([hook.reached, editor.shows("Done.")]);
    // The editor's client has this snapshot once it shows a later change.
    await session.rename("Seen");
    await expect.poll(() => editor.all("session_info_update").at(-1)?.title).toBe("Seen");
    await editor.cancel();
    expect(await turn).toBe("cancelled");
    hook.open();
    await editor.shows("echo: Theirs");
  });

  test("a turn ends when somebody takes its prompt out of the queue, and a cancel then stops nothing", async () => {
    const { model, editor, session } = await startEditor();
    const theirs = gate();
    model.reply(theirs, say("Theirs"));
    await session.prompt("From the browser");
    await theirs.reached;
    const queueAndRemove = async () => {
      const turn = editor.prompt("Mine");
      await expect.poll(() => session.view.queue.map(({ preview }) => preview)).toEqual(["Mine"]);
      await session.removeQueued(session.view.queue[0].id);
      return { turn };
    };

    const cancelled = await queueAndRemove();
    await editor.cancel();
    expect(await cancelled.turn).toBe("cancelled");
    const leftAlone = await queueAndRemove();
    expect(await leftAlone.turn).toBe("cancelled");
    theirs.open();
    await session.settled();
    expect(session.view.paused).toBeNull();
    await editor.shows("Theirs");
  });
});

describe("tools", () => {
  test("calls show their output as it comes, and changes to files as diffs", async () => {
    const { model, host, editor } = await startEditor();
    const path = put(host.workspace, "a.txt", "one\ntwo\nthree");
    model.reply(call("edit", { path: "a.txt", edits: [{ oldText: "two", newText: "2" }] }));
    model.reply(call("write", { path: "b.txt", content: "new\n" }), call("read", { path: "missing" }));
    model.reply(bash("echo '```early'; until [ -e go ]; do sleep 0.01; done; echo late"));
    const turn = editor.prompt("Work");
    await expect.poll(() => editor.calls()[3]?.content?.[0].content.text).toBe("````\n```early\n````");
    expect(editor.calls()[3].status).toBe("in_progress");
    put(host.workspace, "go", "");
    await turn;

    const edited = { type: "diff", path, oldText: "one\ntwo\nthree", newText: "one\n2\nthree" };
    const written = { type: "diff", path: join(host.workspace, "b.txt"), oldText: null, newText: "new\n" };
    expect(editor.calls()).toMatchObject([
      { title: "Edit a.txt", kind: "edit", status: "completed", content: [edited], locations: [{ path, line: 1 }] },
      { title: "Write b.txt", kind: "edit", status: "completed", content: [written] },
      { title: "Read missing", kind: "read", status: "failed" },
      { kind: "execute", status: "completed", content: [{ content: { text: "````\n```early\nlate\n````" } }] },
    ]);
  });

  test("calls stay apart when a provider reuses an id", async () => {
    const { model, editor } = await startEditor();
    for (const command of ["true", "false"]) {
      const steps = bash(command);
      steps[0].tool_calls[0].id = "same";
      model.reply(steps);
    }
    await editor.prompt("Go");
    expect(editor.calls().map(({ title, status }) => `${title} ${status}`)).toEqual(["true completed", "false failed"]);
  });

  test("an approval is a permission request, and the first answer wins", async () => {
    const { model, host, editor, session } = await startEditor({ server: { approvals: "ask" } });
    const path = put(host.workspace, "a.txt", "old");
    model.reply(call("write", { path: "a.txt", content: "new" }));
    for (const name of ["denied", "browser", "always", "unasked"]) model.reply(bash(`touch ${name}`));
    const turn = editor.prompt("Go");

    const write = await editor.nextQuestion();
    expect(write.options.map(({ kind }) => kind)).toEqual(["allow_once", "allow_always", "reject_once"]);
    expect(write.toolCall.content).toEqual([{ type: "diff", path, oldText: "old", newText: "new" }]);
    expect(editor.calls()).toMatchObject([{ toolCallId: write.toolCall.toolCallId, status: "pending" }]);
    write.choose("allow");
    (await editor.nextQuestion()).choose("deny");

    const raced = await editor.nextQuestion();
    await expect.poll(() => session.view.dialogs[0]?.text).toContain("browser");
    await session.answer(session.view.dialogs[0].id, { decision: "allow" });
    await expect.poll(() => raced.signal.aborted).toBe(true);
    raced.choose("deny");
    (await editor.nextQuestion()).choose("always");

    expect(await turn).toBe("end_turn");
    expect(readFileSync(path, "utf8")).toBe("new");
    const made = ["denied", "browser", "always", "unasked"].filter((name) => existsSync(join(host.workspace, name)));
    expect(made).toEqual(["browser", "always", "unasked"]);

    model.reply(call("write", { path: "never", content: "" }));
    const cancelled = editor.prompt("More");
    const last = await editor.nextQuestion();
    await editor.cancel();
    last.respond({ outcome: { outcome: "cancelled" } });
    expect(await cancelled).toBe("cancelled");
    expect(editor.calls().at(-1).status).toBe("failed");
    expect(existsSync(join(host.workspace, "never"))).toBe(false);
  });
});

describe("commands and settings", () => {
  const survey = (pi) =>
    pi.registerCommand("survey", {
      description: "Asks three things",
      async handler(_, { ui }) {
        const answers = [
          await ui.select("Colour?", ["red", "blue"]),
          await ui.confirm("Sure?", ""),
          await ui.input("Why?"),
        ];
        ui.notify(answers.join(" "));
      },
    });

  test("commands are listed and run, and dialogs are asked in the best way that the editor has", async () => {
    putInPi("prompts/greet.md", "Say hello to $1");
    const { host, editor, session } = await startEditor({ server: { extensions: [survey] } });
    await expect
      .poll(() => editor.all("available_commands_update")[0]?.availableCommands.map(({ name }) => name))
      .toEqual(expect.arrayContaining(["compact", "name", "survey", "greet"]));
    await editor.prompt("/greet Ada");
    expect(editor.said()).toBe("echo: Say hello to Ada");
    await editor.prompt("/name The survey");
    expect(editor.all("session_info_update").at(-1).title).toBe("The survey");
    await expect(editor.prompt("/name")).rejects.toThrow("Give the name");

    const turn = editor.prompt("/survey");
    const colour = await editor.nextQuestion();
    colour.choose(colour.options.find(({ name }) => name === "blue").optionId);
    (await editor.nextQuestion()).choose("yes");
    await editor.shows('Answer "Why?" in the browser');
    await expect.poll(() => session.view.dialogs[0]?.kind).toBe("input");
    await session.answer(session.view.dialogs[0].id, { value: "because" });
    expect(await turn).toBe("end_turn");
    await editor.shows("blue true because");

    const withForms = await openEditor({ dataDir: host.dataDir }, { ...NOTICES, elicitation: { form: {} } });
    await withForms.create(host.workspace, [{ name: "db", command: "db", args: [], env: [] }]);
    const second = withForms.prompt("/survey");
    for (const answer of ["red", false, "typed"]) {
      (await withForms.nextQuestion()).respond({ action: "accept", content: { answer } });
    }
    await second;
    await expect
      .poll(() => withForms.all("notice").map(({ title }) => title))
      .toEqual([expect.stringContaining("MCP servers are not used"), "red false typed"]);
  });

  test("/compact summarises", async () => {
    const settings = { compaction: { keepRecentTokens: 1 } };
    const { model, editor } = await startEditor({ server: { settings } });
    await editor.prompt("First");
    await editor.prompt("Second");
    expect(await editor.prompt("/compact the numbers")).toBe("end_turn");
    expect(editor.said()).toContain("What came before was summarised.");
    expect(JSON.stringify(model.requests.slice(2))).toContain("the numbers");
  });

  test("the model, the thinking level and approvals are options, which follow the browser", async () => {
    const models = [{ id: "deep", reasoning: true }];
    const own = { baseUrl: "http://127.0.0.1:1/v1", api: "openai-completions", apiKey: "x", models };
    putInPi("models.json", { providers: { own } });
    const { editor, created, session } = await startEditor();
    const set = (configId, value) => editor.request("session/set_config_option", { configId, value });
    const valuesOf = ({ configOptions }) => Object.fromEntries(configOptions.map((one) => [one.id, one.currentValue]));
    expect(created.configOptions[0].options.map(({ value }) => value)).toContain("own/deep");

    await set("model", "own/deep");
    expect(valuesOf(await set("thinking", "high"))).toEqual({ model: "own/deep", thinking: "high", approvals: "off" });
    await session.setApprovals("ask");
    await expect.poll(() => editor.all("config_option_update").map(valuesOf).at(-1)?.approvals).toBe("ask");
    expect(session.view).toMatchObject({ model: { id: "deep" }, thinkingLevel: "high" });

    await expect(set("model", "nobody/nothing")).rejects.toMatchObject({ data: { code: "unknown_model" } });
    await expect(set("approvals", "never")).rejects.toThrow("Give one of: ask, off");
    await expect(set("colour", "red")).rejects.toThrow('There is no option "colour"');
  });
});

describe("sessions", () => {
  test("loading replays every page before it answers, and resuming replays nothing", async () => {
    const { model, host, editor, session, client } = await startEditor();
    const reads = Array.from({ length: 55 }, (_, index) => call("read", { path: `file${index}` }));
    model.reply(say("Reading. "), ...reads);
    model.reply(say("Done. "));
    await editor.prompt("Look", IMAGE);
    const guest = await invite({ client, session }, "driver", "Gus");
    const end = gate();
    model.reply(say("Half"), end, say(" and half"));
    await guest.session.prompt("More");
    await editor.shows("Half");

    const [loader, resumer] = [
      await openEditor({ dataDir: host.dataDir }),
      await openEditor({ dataDir: host.dataDir }),
    ];
    await loader.open("session/load", session.id);
    expect(loader.said("user_message_chunk")).toBe("Look[image]Gus: More");
    expect(loader.said()).toBe("Reading. Done. Half");
    expect(loader.calls().filter(({ status }) => status === "failed")).toHaveLength(55);
    await resumer.open("session/resume", session.id);
    end.open();
    await expect.poll(() => loader.said()).toBe("Reading. Done. Half and half");
    await expect.poll(() => resumer.said()).toBe("Half and half");

    await session.settled();
    await session.edit(promptsIn(session).at(-1).id, "Instead");
    await loader.shows("echo: Instead");
    expect(loader.said()).toMatch(/^Reading. Done. Half and half\s+The session has moved to [^\n]+\s+echo: Instead$/);

    // This reply is older than the page that the resumed editor's process was given.
    resumer.updates.length = 0;
    await session.navigate(session.view.items[1].id);
    await session.prompt("From the start");
    await resumer.shows("echo: From the start");
    expect(resumer.said()).not.toContain("Reading");
  });

  test("sessions are listed by directory, renamed, closed and deleted", async () => {
    const { model, host, editor, session, client } = await startEditor();
    const [other, link] = [join(host.workspace, "other"), join(temporaryDirectory(), "link")];
    mkdirSync(other);
    symlinkSync(host.workspace, link);
    await editor.request("session/set_title", { title: "Mine" });
    // Filling the list's first page takes seconds.
    await Promise.all(Array.from({ length: SOAKING ? 50 : 1 }, () => client.create({ cwd: other })));
    const list = (params) => editor.agent.request("session/list", params);
    expect((await list({ cwd: link })).sessions).toMatchObject([{ sessionId: session.id, title: "Mine" }]);
    const first = await list({});
    expect(first.sessions).toHaveLength(SOAKING ? 50 : 2);
    if (SOAKING) expect((await list({ cursor: first.nextCursor })).sessions).toHaveLength(1);

    model.reply(say("Start"), gate());
    const turn = editor.prompt("Go");
    await editor.shows("Start");
    await editor.request("session/close");
    expect(await turn).toBe("cancelled");
    await expect.poll(() => session.view.paused).toBe("aborted");
    await expect(editor.prompt("Go")).rejects.toThrow("is not open");
    await editor.request("session/delete");
    await expect(editor.open("session/load", session.id)).rejects.toMatchObject({ code: -32002 });
    await expect(editor.create("relative")).rejects.toThrow("absolute path");
    await expect(editor.create(process.env.HOME)).rejects.toThrow("outside the server's workspaces");
  });

  test("an editor that starts before the server is told so, and works once the server runs", async () => {
    await scriptModel();
    const dataDir = temporaryDirectory();
    const editor = await openEditor({ dataDir, approvals: "ask" });
    await expect(editor.create(process.env.HOME)).rejects.toThrow("pier serve");
    const host = await startServer({ dataDir });
    const { configOptions } = await editor.create(host.workspace);
    expect(configOptions.at(-1)).toMatchObject({ id: "approvals", currentValue: "ask" });
  });

  test("a viewer's editor follows the shared session, and is asked nothing", async () => {
    const { model, host, editor, session, client } = await startEditor({ server: { approvals: "ask" } });
    reachBy(host.url, (await client.share(session.id)).token);
    const viewer = await openEditor({});
    expect(await viewer.create("/elsewhere")).toEqual({ sessionId: session.id, configOptions: [] });
    model.reply(bash("true"));
    model.reply(say("Done"));
    void editor.prompt("Go");
    (await editor.nextQuestion()).choose("allow");
    await viewer.shows("Done");
    expect(viewer.questions).toEqual([]);
    await expect(viewer.prompt("Me too")).rejects.toMatchObject({ data: { code: "forbidden" } });
  });

  test("a remote server is sent the files that a prompt links to", async () => {
    const { model, editor } = await startBehindProxy();
    const path = put(temporaryDirectory(), "local.txt", "on the laptop");
    await editor.prompt("Read", linkTo(path));
    const copy = textOfMessage(model.context[0])
      .match(/\/\S+local\.txt/g)
      .at(-1);
    expect(copy).not.toBe(path);
    expect(readFileSync(copy, "utf8")).toBe("on the laptop");
    await expect(editor.create("/only/on/the/laptop")).rejects.toThrow("pier acp --cwd");
  });
});

describe("outages", () => {
  test("a lost connection repeats and loses nothing", async () => {
    const { model, editor, session, proxy, goOffline } = await startBehindProxy({ server: { approvals: "ask" } });
    const [first, second, third] = [gate(), gate(), gate()];
    model.reply(say("a "), first, say("b "), second, say("c "), bash("true"));
    model.reply(say("d "), third, say("e"));
    const turn = editor.prompt("Go");
    await editor.shows("a ");

    // The connection returns in the middle of the same reply.
    await goOffline();
    first.open();
    await expect.poll(() => session.view.live[0].content[0].text).toBe("a b ");
    proxy.heal();
    await editor.shows("b ");

    // An approval is answered during an outage.
    second.open();
    const question = await editor.nextQuestion();
    await goOffline();
    question.choose("allow");
    proxy.heal();
    await editor.shows("d ");

    // The connection returns after the run has ended.
    await goOffline();
    third.open();
    await session.settled();
    proxy.heal();
    expect(await turn).toBe("end_turn");
    expect(editor.said()).toBe("a b c d e");
    expect(editor.said("user_message_chunk")).toBe("");
    expect(editor.calls()).toMatchObject([{ status: "completed" }]);
    expect(editor.questions).toEqual([]);
  });

  test("a cancel during an outage is answered at once, and takes effect before the next prompt", async () => {
    const { model, editor, session, proxy, goOffline } = await startBehindProxy();
    model.reply(say("Start. "), gate());
    const running = editor.prompt("Go");
    await editor.shows("Start");
    await goOffline();
    const unsent = editor.prompt("Never sent");
    await editor.cancel();
    expect([await running, await unsent]).toEqual(["cancelled", "cancelled"]);

    const next = editor.prompt("Next");
    proxy.heal();
    expect(await next).toBe("end_turn");
    await session.settled();
    expect(promptsIn(session).map(({ content }) => content[0].text)).toEqual(["Go", "Next"]);
  });

  test("a restart of the server fails the turn, and /resume finishes it", async () => {
    const { model, host, editor } = await startEditor();
    model.reply(say("Before. "), gate());
    model.reply(say("After."));
    const turn = editor.prompt("Go").catch((error) => error);
    await editor.shows("Before");
    await host.restart();
    expect((await turn).message).toContain("interrupted");
    expect(await editor.prompt("/resume")).toBe("end_turn");
    expect(editor.said().match(/Before|After/g)).toEqual(["Before", "After"]);
  });
});
