import { join } from "node:path";
import { expect, test } from "vitest";
import { shellOutcome } from "../../../client/web/transcript/rows/outcomes.ts";
import { omittedFromShell } from "../../../client/web/transcript/views/Omission.tsx";
import { putInPi } from "../../support/files.ts";
import { invite, startServer } from "../../support/pier.ts";
import { bash, cut, fail, gate, say } from "../../support/services/model.ts";
import { badGateway, openai } from "../../support/services/providers.ts";
import { header, toJsonl } from "../../support/session-files.ts";
import { SOAKING } from "../../support/soak.ts";
import { ask, nextDialog, until } from "../../support/views.ts";
import {
  axeFindings,
  button,
  describeInBrowser,
  openTab,
  send,
  shows,
  startPage,
  transcript,
} from "../../support/web/browser.ts";

const cards = (page) => page.locator(".failure");
const activity = (page) => page.locator(".activity");
const heading = (page, text) => page.locator(".card-heading").filter({ hasText: text });
const wordsOf = async (locator) => (await locator.innerText()).replace(/\s+/g, " ");
const expectWords = (locator, words) => expect.poll(() => wordsOf(locator)).toMatch(words);

const WAIT_FOR_GO = "until [ -e go ]; do sleep 0.02; done";

/** Saves the screen in both themes and at both sizes, if pictures were asked for. */
async function picture(page, name) {
  const folder = process.env.PIER_TEST_PICTURES;
  if (!folder) return;
  for (const [colorScheme, width] of [
    ["dark", 360],
    ["light", 360],
    ["dark", 1280],
    ["light", 1280],
  ]) {
    await page.setViewportSize({ width, height: 720 });
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(folder, `${name}-${colorScheme}-${width}.png`), animations: "disabled" });
  }
}

describeInBrowser("failures", () => {
  test("a failure is one card with the raw text folded, and a driver can retry the newest", async () => {
    const { model, client, session, page } = await startPage();
    model.reply(fail(404, "No such model"));
    model.reply(openai(401, "invalid_request_error", "invalid_api_key", "Incorrect API key <b>provided</b>"));
    await ask(session, "First");
    await ask(session, "Second");
    const card = page.getByRole("article", { name: "The provider did not accept the key" });
    await expectWords(
      card,
      /Key or account .* Incorrect API key <b>provided<\/b> The server's owner.* Retry Set up models Details$/,
    );
    expect(await wordsOf(transcript(page))).not.toMatch(/[{}]|401/);
    expect([await cards(page).count(), await button(page, "Retry").count()]).toEqual([2, 1]);
    await expectWords(page.getByRole("log"), "The provider did not accept the key");
    await card.getByRole("button", { name: "Details" }).click();
    await shows(page, '401: {"message":"Incorrect API key');
    expect(await axeFindings(page)).toEqual([]);
    await picture(page, "failure");

    const viewer = await openTab((await client.share(session.id, { role: "viewer" })).url);
    await shows(viewer, "The provider did not accept the key");
    expect(await button(viewer, "Retry").count()).toBe(0);

    await button(page, "Retry").click();
    await shows(page, "echo: Second");
    await button(page, /^1 failed attempt/).waitFor();
    expect([await cards(page).count(), await button(page, "Retry").count()]).toEqual([1, 0]);
    expect(await page.locator(".prompt > p").allTextContents()).toEqual(["First", "Second"]);
  });

  test("attempts are one card, then one line, and a search hit on any of them finds it", async () => {
    putInPi("settings.json", { retry: { baseDelayMs: 1, maxRetries: 3 } });
    const { model, session, page } = await startPage();
    model.reply(badGateway);
    model.reply(say("A walrus"), cut);
    model.reply(fail(429, "Slow down"));
    model.reply(say("A narwhal"), bash("touch made"), cut);
    await ask(session, "Go");
    await button(page, "Details of 4 attempts").waitFor();
    await expectWords(cards(page), /^The reply was cut off Network/);
    await expectWords(heading(page, "touch made"), /Not run$/);
    expect(await page.locator(".reply > :first-child").allTextContents()).toEqual(["A narwhal"]);
    expect(await wordsOf(transcript(page))).not.toMatch(/UND_ERR|<html>/);

    await button(page, "Retry").click();
    await button(page, /^4 failed attempts/).waitFor();
    expect([await cards(page).count(), await page.locator(".reply").count()]).toEqual([0, 1]);
    await page.getByRole("searchbox").fill("walrus");
    await page.getByRole("list", { name: "Search results" }).getByRole("link").click();
    await page.locator(".target").getByText("4 failed attempts").waitFor();
  });

  test("the countdown and a failed compaction show no raw text", async () => {
    putInPi("settings.json", { retry: { baseDelayMs: 600_000 }, compaction: { keepRecentTokens: 1 } });
    const { model, session, page } = await startPage({ before: ({ session }) => ask(session, "Hello") });
    model.reply(badGateway);
    await send(page, "Go");
    await expectWords(activity(page), /^Retry 1 of \d in [\w ]+ s · The provider had an error$/);
    expect(await button(page, "Retry").count()).toBe(0);
    await session.abort();
    await button(page, "Retry").waitFor();

    model.otherwise = () => [fail(401, "Bad key")];
    await session.compact();
    await expectWords(page.getByRole("article", { name: /the key/ }), "The context was not compacted.");
    expect(await wordsOf(transcript(page))).not.toMatch(/[{<]/);
  });

  test.runIf(SOAKING)("a wait shows its time, and a long silence is the provider's, also after a reload", async () => {
    const { model, session, page } = await startPage();
    const holds = [gate(), gate()];
    model.reply(holds[0], say("At last"), holds[1]);
    await send(page, "Go");
    await until(session, ({ silentSince }) => silentSince);
    await page.reload();
    await expectWords(activity(page), /^The provider has not answered for \d\d s$/);
    holds[0].open();
    await expectWords(activity(page), /^Working · \d\d s$/);
  });

  test("an empty reply says so, and a turn's only text is not folded with its call", async () => {
    const { model, session, page } = await startPage();
    model.reply(say("Looking."), bash("true"));
    model.reply(say("The answer is 42."), bash("true"));
    model.reply();
    await ask(session, "Go");
    await page.reload();
    await page.getByRole("article", { name: "The model's reply was empty" }).getByText("Retry").waitFor();
    expect(await page.locator(".reply").allTextContents()).toEqual(["The answer is 42."]);
  });

  test("the demo's introduction stays in view", async () => {
    const host = await startServer();
    const session = await (await host.connect()).create();
    await ask(session, "Hello");
    const page = await openTab(`${host.url}/#token=${host.token}&session=${session.id}`);
    await button(page, /^1 tool call/).waitFor();
    await shows(page, "I am Pier's demo model");
  });

  test("denied, stopped and unrun calls are not failures, and a guest called Owner has a role", async () => {
    const world = await startPage({ server: { approvals: "ask" } });
    const { model, session, page } = world;
    const guest = (await invite(world, "driver", "Owner")).session;
    const answer = async (command, decision) => {
      await until(guest, ({ dialogs }) => dialogs[0]?.text.includes(command));
      await guest.answer((await nextDialog(guest)).id, { decision });
    };
    const imitation = "echo The user denied this call; false";
    model.reply(bash(imitation), bash("touch refused"));
    model.reply(bash(`echo started; ${WAIT_FOR_GO}`));
    await session.prompt("Go");
    await answer(imitation, "allow");
    await answer("touch refused", "deny");
    await answer("echo started", "allow");
    await page.locator(".terminal").getByText("started").waitFor();
    await guest.abort();

    model.reply(bash("touch asked"), bash("touch never"));
    await session.prompt("Again");
    await nextDialog(session);
    await expectWords(heading(page, "touch never"), /Not started$/);
    await session.abort();
    await page.reload();
    await expectWords(button(page, /^3 tool calls/), /^3 tool calls, 1 failed, 1 stopped, 1 denied by Owner driver/);
    await expectWords(button(page, /^2 tool calls/), /^2 tool calls, 2 not run/);
    await expectWords(page.locator(".notice").filter({ hasText: "stopped" }).first(), "Owner driver stopped the run.");
    await button(page, /^3 tool calls/).click();
    await expectWords(heading(page, "touch refused"), /Denied by Owner driver$/);
    await expectWords(page.locator(".notice").filter({ hasText: "denied" }), "Owner driver denied bash.");
    await picture(page, "calls");
  });

  test("a stopped command is not a failure, even during a run, and shortened output says so", async () => {
    const world = await startPage();
    const { model, session, page } = world;
    const guest = (await invite(world, "driver", "Owner")).session;
    const hold = gate();
    model.reply(hold, bash("seq 1 6000"));
    model.reply(say("Done."));
    await session.prompt("Go");
    await hold.reached;
    await guest.shell(`seq 1 1500; ${WAIT_FOR_GO}`);
    await shows(page, "Only the latest output is shown for now.");
    await button(page, "Stop command").click();
    await expectWords(heading(page, "seq 1 1500"), /Owner driver Stopped$/);
    hold.open();
    await session.settled();
    await expect.poll(() => page.locator(".omission").count()).toBe(0);
    await expectWords(heading(page, "seq 1 1500"), /Owner driver Stopped$/);

    for (const name of [/^1 tool call/, /^bash/]) await button(page, name).click();
    await shows(page, "Only lines 4001 to 6000 of 6000 are shown.");
    await picture(page, "output");
    await send(page, "!seq 1 5000");
    await shows(page, "The output was too long, so its start is left out.");
  });

  test("a command with no exit code that nobody stopped has an unknown outcome", async () => {
    const { host, client, page } = await startPage();
    const message = { role: "bashExecution", command: "make", output: "", cancelled: false, truncated: false };
    const entry = { type: "message", id: "a", parentId: null, timestamp: new Date().toISOString(), message };
    const { session } = await client.import(toJsonl([header({ cwd: host.workspace }), entry]));
    await page.goto(`${page.url().split("#")[0]}#session=${session}`);
    await expectWords(heading(page, "make"), /Outcome unknown$/);
  });

  test("a skill shows as it was typed, however long its expansion, and is copied so", async () => {
    const body = `Check the tides.\n${"Then wait. ".repeat(4000)}`;
    putInPi("skills/tides/SKILL.md", `---\nname: tides\ndescription: Tides\n---\n${body}`);
    const { model, session, page } = await startPage({
      profile: { permissions: ["clipboard-read", "clipboard-write"] },
    });
    model.reply(say("Done."));
    await ask(session, "/skill:tides at noon");
    await expectWords(page.locator(".prompt"), /\/skill:tides at noon Skill: tides$/);
    await button(page, "Copy prompt").click();
    await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe("/skill:tides at noon");
    await button(page, "Skill: tides").click();
    await page.locator(".prompt").getByText("Check the tides.").waitFor();
    await picture(page, "skill");
  });
});

test("a command that an earlier version stored claims no more than it knows", () => {
  expect(shellOutcome({ shown: { kind: "shell", exitCode: null } })).toBe("unfinished");
  expect(omittedFromShell("line\n".repeat(2000), undefined)).toBe("The output is long, and its start may be left out.");
  expect(omittedFromShell("line\n", undefined)).toBeUndefined();
});
