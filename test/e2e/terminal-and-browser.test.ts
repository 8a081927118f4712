/** pi's real terminal beside Chromium, through everything that can part them. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { PI, spawnServer } from "../support/command.ts";
import { attachHeld, givePiModel, pierPi } from "../support/pi-terminal.ts";
import { scriptModel } from "../support/pier.ts";
import { PREVIOUS_PI } from "../support/previous-pi/install.ts";
import { bash, gate, say, textOfMessage } from "../support/services/model.ts";
import { startProxy } from "../support/services/proxy.ts";
import { SOAKING } from "../support/soak.ts";
import { lines, nextDialog, until } from "../support/views.ts";
import { button, describeInBrowser, dialog, openTab, send, shows, transcript } from "../support/web/browser.ts";

const VERSIONS = [["the pinned pi", PI]];
if (SOAKING) VERSIONS.push(["the pi before it", PREVIOUS_PI]);

describeInBrowser("pi's terminal and a browser", () => {
  test.for(VERSIONS)("are two views of one session, with %s", { timeout: 180_000 }, async ([, pi]) => {
    const model = await scriptModel();
    givePiModel(model);
    const host = await spawnServer();
    const proxy = await startProxy(host);
    let terminal = await pierPi({ host, proxy }, [], { pi });
    const session = await attachHeld(await host.connect());
    const page = await openTab(`${host.url}/#token=${host.token}&session=${session.id}`);
    const written = (name) => readFileSync(join(host.workspace, name), "utf8");
    const timesAsked = (text) =>
      model.requests.filter(({ body }) => textOfMessage(body.messages.at(-1)) === text).length;

    // Both prompt in turn.
    await terminal.shows("Pier: 2 watching");
    terminal.type("from the terminal");
    await shows(page, "echo: from the terminal");
    await session.settled();
    await send(page, "from the browser");
    await terminal.shows(/From Owner \(owner\), through Pier\s+from the browser\s+echo: from the browser/);
    await shows(page, "echo: from the browser");
    await session.settled();
    expect(await button(page, "Terminals").count()).toBe(0);

    // An approval is raced.
    await session.setApprovals("ask");
    model.reply(bash("echo once >> raced"));
    await send(page, "race");
    await terminal.shows("Allow bash?");
    await button(page, "Allow").waitFor();
    const racing = session.answer((await nextDialog(session)).id, { decision: "allow" }).catch(({ code }) => code);
    terminal.press("\r");
    expect([undefined, "already_answered"]).toContain(await racing);
    await session.settled();
    await terminal.hides("Allow bash?");
    await button(page, "Allow").waitFor({ state: "detached" });
    expect(written("raced")).toBe("once\n");
    expect(lines(session).filter((line) => line === "notice: allowed")).toHaveLength(1);
    await session.setApprovals("off");

    // The server is killed in the middle of a reply.
    const [before, after] = [gate(), gate()];
    model.reply(say("One, "), before, say("two, "), after, say("three."));
    await send(page, "count");
    await shows(page, "One,");
    await host.stop("SIGKILL");
    before.open();
    await terminal.shows("One, two,");
    await terminal.shows("Pier: offline");
    await host.start();
    await shows(page, "One, two,");
    after.open();
    await shows(page, "One, two, three.");
    await until(session, (view) => view.confirmed && lines({ view }).at(-1) === "assistant: One, two, three.");
    await session.settled();
    expect(timesAsked("count")).toBe(1);
    expect(terminal.text()).not.toMatch(/error/i);

    // The link is cut, the session is taken over, both go on, and the link returns.
    proxy.goOffline();
    await button(page, "Take over").click();
    await button(dialog(page, "Take the session over?"), "Take over").click();
    await until(session, ({ hold }) => !hold);
    await send(page, "on the server");
    terminal.type("on the laptop");
    await shows(page, "echo: on the server");
    await terminal.shows("echo: on the laptop");
    proxy.heal();
    await terminal.shows("taken over");
    await button(page, "Switch to pi's branch").waitFor();
    expect(await transcript(page).getByText("on the laptop").count()).toBe(0);
    await session.settled();
    await button(page, "Switch to pi's branch").click();
    await shows(page, "echo: on the laptop");
    expect(await (await (await host.connect()).export(session.id)).text()).toContain("echo: on the server");
    terminal.type("/quit");
    await terminal.ended;

    // The session goes back into a terminal, whose pi is killed in the middle of a tool.
    terminal = await pierPi({ host, proxy }, ["--session", session.id], { pi });
    model.reply(bash("echo $$ > pid; echo started; exec sleep 600"));
    await send(page, "wait");
    await until(session, ({ live }) =>
      live.some(({ kind, content }) => kind === "tool" && content[0].text.includes("started")),
    );
    const tool = Number(written("pid"));
    onTestFinished(() => existsSync(`/proc/${tool}`) && void process.kill(tool));
    await terminal.kill();
    await button(page, "Take over").click();
    await button(dialog(page, "Take the session over?"), "Take over").click();
    model.reply(say("Back on the server."));
    await button(page, "Resume").click();
    await shows(page, "Back on the server.");
    expect(textOfMessage(model.context.at(-2))).toContain("The outcome of this tool call is unknown");
    const prompts = model.context.filter(({ role }) => role === "user").map(textOfMessage);
    expect(prompts.slice(0, -1)).toEqual([
      "from the terminal",
      "from the browser",
      "race",
      "count",
      "on the laptop",
      "wait",
    ]);
  });
});
