import { expect, test } from "vitest";
import { put, putInPi } from "../../support/files.ts";
import { bash, call, fail, gate, say, think } from "../../support/services/model.ts";
import { conversation, header, toJsonl } from "../../support/session-files.ts";
import { ask, liveText, until } from "../../support/views.ts";
import {
  button,
  describeInBrowser,
  drawn,
  openTab,
  send,
  shows,
  startPage,
  status,
  transcript,
} from "../../support/web/browser.ts";

const paragraphs = (name, count) => Array.from({ length: count }, (_, index) => `${name} ${index}.\n\n`).join("");
const topOf = async (locator) => (await locator.boundingBox()).y;
const distanceFromEnd = (page) =>
  transcript(page).evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight);

async function scrollBy(page, top) {
  await transcript(page).evaluate((box, top) => box.scrollBy({ top }), top);
  await drawn(page);
}

/** The text of the first paragraph that is wholly in view, and a locator for it. */
async function readingPosition(page) {
  const text = await transcript(page).evaluate((box) => {
    const top = box.getBoundingClientRect().top + 60;
    return [...box.querySelectorAll("article p")].find((one) => one.getBoundingClientRect().top > top).textContent;
  });
  const line = transcript(page).getByText(text, { exact: true });
  const top = await topOf(line);
  return async () => {
    await drawn(page);
    expect(Math.abs((await topOf(line)) - top), text).toBeLessThanOrEqual(1);
  };
}

const importing = (length) => async (world) => {
  const entries = conversation(length, (index) => `Line ${index}${index % 3 === 0 ? " and more".repeat(40) : ""}`);
  const { session } = await world.client.import(toJsonl([header({ cwd: world.host.workspace }), ...entries]));
  world.session = await world.client.attach(session);
};

describeInBrowser("the transcript", () => {
  test("follows the stream at the bottom; above it, streaming, folding and reconnecting move nothing", async () => {
    const { model, session, proxy, page } = await startPage();
    const holds = [gate(), gate(), gate()];
    model.reply(say(paragraphs("Early", 60)), holds[0], say(paragraphs("Late", 30)), bash("echo out"));
    model.reply(holds[1], say(paragraphs("Final", 30)), holds[2]);
    await send(page, "Go");
    await shows(page, "Early 59.");
    await expect.poll(() => distanceFromEnd(page)).toBeLessThan(2);

    await scrollBy(page, -700);
    const expectUnmoved = await readingPosition(page);
    holds[0].open();
    await shows(page, "Late 29.");
    await expectUnmoved();
    proxy.goOffline();
    await status(page, "Reconnecting");
    await expectUnmoved();
    holds[1].open();
    await until(session, (view) => liveText(view).includes("Final 29"));
    proxy.heal();
    await status(page, "Live");
    holds[2].open();
    await button(page, "Send").waitFor();
    await shows(page, "1 tool call");
    await expectUnmoved();

    await button(page, "Latest").click();
    await expect.poll(() => distanceFromEnd(page)).toBeLessThan(2);
  });

  test("older pages load on scroll without moving the reader, and the DOM stays bounded", async () => {
    const { proxy, page } = await startPage({ before: importing(3000) });
    await shows(page, "Line 2999");
    const height = () => transcript(page).evaluate((box) => box.scrollHeight);
    for (let round = 0; round < 6; round++) {
      const held = [];
      proxy.down = (chunk, forward) => held.push(() => forward(chunk));
      await transcript(page).evaluate((box) => box.scrollTo({ top: 300 }));
      await expect.poll(() => held.length).toBeGreaterThan(0);
      await drawn(page);
      await drawn(page);
      const [expectUnmoved, before] = [await readingPosition(page), await height()];
      proxy.heal();
      for (const release of held) release();
      await expect.poll(height).toBeGreaterThan(before + 2000);
      await expectUnmoved();
    }
    expect(await page.locator("[data-row]").count()).toBeLessThan(40);
  });

  test("a search hit far back opens at the item, and the way back leads to the end", async () => {
    const { page } = await startPage({ before: importing(3000) });
    await page.getByRole("searchbox").fill('"Line 1234"');
    await page.getByRole("list", { name: "Search results" }).getByRole("link").click();
    const target = page.locator(".target").getByText("Line 1234");
    await expect.poll(() => topOf(target)).toSatisfy((top) => top > 60 && top < 600);
    await page.getByRole("link", { name: "Back to the latest" }).click();
    await shows(page, "Line 2999");
  });

  test("each tool has its view, an open card stays open, and a finished turn folds and names its files", async () => {
    const { model, host, session, link, page } = await startPage();
    put(host.workspace, "src/app.ts", "let a = 1;\nlet b = 2;\n");
    const hold = gate();
    model.reply(think("Let me see."), call("read", { path: "src/app.ts", offset: 2 }));
    model.reply(call("edit", { path: "src/app.ts", edits: [{ oldText: "b = 2", newText: "b = 3" }] }));
    model.reply(call("write", { path: "notes.md", content: "# Notes" }), call("mystery", { depth: 7 }));
    model.reply(bash("printf '\\033[31mred\\033[0m\\n'; until [ -e go ]; do sleep 0.02; done"));
    model.reply(hold, say("All done."));
    await send(page, "Go");
    await page.locator(".terminal span[style*=ansi-red]").waitFor();
    put(host.workspace, "go", "");

    for (const name of [/^Thinking/, /^read/, /^edit/, /^write/, /^mystery/]) await button(page, name).click();
    const line = (selector) =>
      page.locator(selector).evaluateAll((all) => all.map((one) => `${one.dataset.number} ${one.textContent.trim()}`));
    await expect.poll(() => line("ins")).toEqual(["2 let b = 3;", "1 # Notes"]);
    expect(await line("del")).toEqual(["2 let b = 2;"]);
    expect((await line("[data-number]"))[0]).toBe("2 let b = 2;");
    await shows(page, '"depth": 7');
    hold.open();
    await session.settled();
    await button(page, "Send").waitFor();
    expect(await button(page, /^edit/).getAttribute("aria-expanded")).toBe("true");

    const fresh = await openTab(link);
    await button(fresh, /5 tool calls, 1 failed.*changed app\.ts, notes\.md/).waitFor();
    expect(await button(fresh, /^edit/).count()).toBe(0);
  });

  test("streaming Markdown keeps its elements, shows no raw syntax, and is announced only when it ends", async () => {
    const { model, page } = await startPage();
    const holds = [gate(), gate()];
    model.reply(
      say("# Title\n\nIt costs $5 or $10, and **bol"),
      holds[0],
      say("d** \\(e^x\\).\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\nEnd"),
      holds[1],
    );
    await send(page, "Go");
    await transcript(page).locator("strong").getByText("bol").waitFor();
    await shows(page, "It costs $5 or $10, and");
    const title = await transcript(page).getByRole("heading", { name: "Title" }).elementHandle();
    holds[0].open();
    await transcript(page).getByRole("cell", { name: "2" }).waitFor();
    await page.locator(".katex").waitFor();
    expect(await page.getByRole("log").textContent()).toBe("");
    holds[1].open();
    await expect.poll(() => page.getByRole("log").textContent()).toContain("Title");
    await button(page, "Copy reply").waitFor();
    expect(await title.evaluate((element) => element.isConnected)).toBe(true);
  });

  test("prices and variables are not maths, and emphasis works beside CJK punctuation", async () => {
    const { model, session, page } = await startPage();
    model.reply(say("From $5, **bold** and `a $b` to $10 in $HOME/$USER, with $x^2$. **注意：**这是"));
    await ask(session, "Go");
    await page.locator(".katex").waitFor();
    expect(await page.locator(".reply strong").allTextContents()).toEqual(["bold", "注意："]);
    expect(await page.locator(".reply p").textContent()).toContain(
      "From $5, bold and a $b to $10 in $HOME/$USER, with",
    );
    expect(await page.locator(".katex").count()).toBe(1);
  });

  test("a write over a file shows what it changed", async () => {
    const { model, host, session, page } = await startPage();
    put(host.workspace, "notes.txt", "keep\nold\n");
    model.reply(call("write", { path: "notes.txt", content: "keep\nnew\n" }));
    await ask(session, "Go");
    for (const name of [/1 tool call/, /^write/]) await button(page, name).click();
    await page.locator("del").waitFor();
    expect(await page.locator("del, ins").allTextContents()).toEqual(["old\n", "new\n"]);
  });

  test("a retry counts down, and the error stays in view", async () => {
    putInPi("settings.json", { retry: { baseDelayMs: 60_000 } });
    const { model, page } = await startPage();
    model.reply(fail(503, "Overloaded"));
    await send(page, "Go");
    await page.getByText(/Retry 1 of \d in 5\d s/).waitFor();
    await shows(page, /Overloaded/);
  });

  test("edit-and-resend, the branch switcher and fork from here", async () => {
    const { session, page } = await startPage({ before: ({ session }) => ask(session, "First try") });
    await button(page, "Edit and resend").click();
    await page.getByLabel("Prompt to resend").fill("Second try");
    await button(page, "Resend").click();
    await shows(page, "echo: Second try");
    await shows(page, "Branch 2 of 2");
    await button(page, "Previous branch").click();
    await shows(page, "echo: First try");
    await button(page, "Fork from here").last().click();
    await expect.poll(() => page.url()).not.toContain(session.id);
    await shows(page, "echo: First try");
  });

  test("markup in replies, output, names and file names stays text, and nothing is fetched", async () => {
    const markup = `<img src=x onerror="globalThis.ran=1"><script>globalThis.ran=1</script>`;
    const { model, host, session, page } = await startPage();
    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    put(host.workspace, markup.replaceAll("/", ""), markup);
    const links = [
      "javascript:globalThis.ran=1",
      "JaVaScRiPt&#58;alert(1)",
      "data:text/html,x",
      "#token=evil",
      "//127.0.0.1:1/x",
    ];
    model.reply(bash("ls; cat ./*"));
    model.reply(
      say(
        `${markup}\n\n![leak](http://127.0.0.1:1/pixel.png) ${links.map((to) => `[link](${to})`).join(" ")} $\\href{javascript:x}{y}$`,
      ),
    );
    await (await host.connect({ name: "<b>Eve</b>" })).attach(session.id).then((eve) => ask(eve, markup));
    await session.rename(markup);

    await button(page, /1 tool call/).click();
    await button(page, /^bash/).click();
    await page.locator(".terminal").getByText("<script>").waitFor();
    await button(page, "Files and changes").click();
    await button(page, "Files").click();
    await button(page, /^<img/).click();
    await page.getByRole("complementary").getByText("</script>").waitFor();
    await shows(page, "<b>Eve</b>");
    await page.locator(".katex").waitFor();
    expect(
      await transcript(page)
        .locator("a")
        .evaluateAll((all) => all.map(({ href }) => href)),
    ).toEqual(["http://127.0.0.1:1/pixel.png"]);
    expect([await page.locator("main img, #root script").count(), await page.evaluate(() => globalThis.ran)]).toEqual([
      0,
      undefined,
    ]);
    expect(requests.filter((url) => !url.includes("/assets/"))).toEqual([]);
  });
});
