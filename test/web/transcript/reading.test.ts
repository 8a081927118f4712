import { expect, test } from "vitest";
import { bash, say } from "../../support/services/model.ts";
import { assistant, conversation, entry, header, toJsonl, user } from "../../support/session-files.ts";
import { ask } from "../../support/views.ts";
import { button, describeInBrowser, drawn, send, shows, startPage, transcript } from "../../support/web/browser.ts";

const lines = (count, textOf) => Array.from({ length: count }, (_, index) => textOf(index)).join("\n");
const topOf = async (locator) => (await locator.boundingBox()).y;
const line = (page, text) => transcript(page).getByText(text, { exact: true });
const hits = (page) => page.getByRole("list", { name: "Search results" }).getByRole("link");
const distanceFromEnd = (page) =>
  transcript(page).evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight);
const expectAtEnd = (page) => expect.poll(() => distanceFromEnd(page)).toBeLessThan(2);
const expectTop = (locator, top) => expect.poll(async () => Math.abs((await topOf(locator)) - top)).toBeLessThan(2);

/** Makes each entry the child of the one before. */
const chain = (parent, entries) =>
  entries.map((one, index) => ({ ...one, parentId: index === 0 ? parent : entries[index - 1].id }));
const talk = (name, length) =>
  conversation(length, (index) => `${name} ${index}`).map((one) => ({ ...one, id: `${name}${one.id}` }));

/** A reply that makes the calls, and then their results. */
function work(id, calls, thinking = "") {
  const reply = assistant(id, null);
  const blocks = calls.map(({ name, args }, at) => ({ type: "toolCall", id: `${id}c${at}`, name, arguments: args }));
  Object.assign(reply.message, { content: [{ type: "thinking", thinking }, ...blocks], stopReason: "toolUse" });
  const results = calls.map(({ name, output = "Done" }, at) => {
    const message = { role: "toolResult", toolCallId: `${id}c${at}`, toolName: name, isError: false, timestamp: 0 };
    return entry("message", `${id}r${at}`, null, {
      message: { ...message, content: [{ type: "text", text: output }] },
    });
  });
  return [reply, ...results];
}

const importing = (entries) => async (world) => {
  const { session } = await world.client.import(toJsonl([header({ cwd: world.host.workspace }), ...entries]));
  world.first = world.session;
  world.session = await world.client.attach(session);
};

/** The text under the marks that are in view. */
function markedText(page) {
  return transcript(page).evaluate((box) => {
    const frame = box.getBoundingClientRect();
    const marks = [...box.querySelectorAll(".marks span")].map((mark) => mark.getBoundingClientRect());
    const textUnder = ({ left, right, top, height }) => {
      const range = document.caretRangeFromPoint(left + 1, top + height / 2);
      const end = document.caretRangeFromPoint(right - 1, top + height / 2);
      range.setEnd(end.startContainer, end.startOffset);
      return String(range);
    };
    const inView = marks.filter(({ top, bottom }) => top >= frame.top && bottom <= frame.bottom);
    return inView.map(textUnder).join(" ");
  });
}

/** @param row An item's id and, for a reply, the number of its block. */
async function expectLanded(page, words, row) {
  await page.locator(`.target[data-row="${row}"]`).waitFor();
  await expect.poll(() => markedText(page), { message: words }).toBe(words);
}

async function openHit(page, query) {
  await page.getByRole("searchbox").fill(query);
  await hits(page)
    .filter({ has: page.locator("mark") })
    .click();
}

/** Turns the wheel, and resolves once the transcript has moved. */
async function wheel(page, by) {
  const before = await distanceFromEnd(page);
  const { x, y } = await transcript(page).boundingBox();
  await page.mouse.move(x + 20, y + 100);
  await page.mouse.wheel(0, by);
  await expect.poll(async () => Math.abs((await distanceFromEnd(page)) - before)).toBeGreaterThan(Math.abs(by) / 2);
  await drawn(page);
}

const write = (name) => (_, at) => ({
  name: "write",
  args: { path: `${name}/${at}.txt`, content: lines(90, (row) => (row === 70 ? `${name}${at}` : "some filler text")) },
  output: `${name}result${at}`,
});

const SEARCHED = [
  ...chain(null, [user("root", null), assistant("left", null, "On a branch that was left: Café crème")]),
  ...chain("root", [
    ...work("one", Array.from({ length: 60 }, write("single"))),
    ...Array.from({ length: 60 }, write("apart")).flatMap((call, at) => work(`many${at}`, [call])),
    ...talk("Middle", 60),
    ...work(
      "long",
      [
        { name: "bash", args: { command: "true" } },
        { name: "write", args: { path: "big", content: lines(9000, (at) => (at === 8000 ? "buried" : `row ${at}`)) } },
        {
          name: "bash",
          args: { command: "make" },
          output: lines(9000, (at) => (at === 6000 ? "printed" : `out ${at}`)),
        },
      ],
      lines(80, (at) => (at === 60 ? "pondered\n" : "Hmm.\n")),
    ),
    ...talk("Last", 20),
  ]),
];

describeInBrowser("reading", () => {
  test("a hit opens its own card with its words marked and in view, wherever in the session they are", async () => {
    const { page } = await startPage({ before: importing(SEARCHED) });
    const cases = [
      ["printed", "printed", "long 3"],
      ["pondered", "pondered", "long 0"],
      ["buried", "buried", "long 2"],
      ["single44", "single44", "one 45"],
      // The call of this result is more than a page before it.
      ["singleresult57", "singleresult57", "one 58"],
      ["apart44", "apart44", "many44 1"],
      ['"cafe creme"', "Café crème", "left 0"],
    ];
    for (const [query, words, row] of cases) {
      await openHit(page, query);
      await expectLanded(page, words, row);
    }
    expect(await hits(page).locator("time").textContent()).toBe("Mar 4, 2025");
  });

  test("a hit keeps its place while a page loads, and can be chosen again, from the palette too", async () => {
    const entries = [...talk("Before", 100), ...work("call", [write("sought")(null, 0)]), ...talk("After", 46)];
    const { proxy, page } = await startPage({ before: importing(chain(null, entries)) });
    await shows(page, "After 45");
    await page.getByRole("searchbox").fill("sought0");
    await hits(page).waitFor();
    const held = [];
    proxy.down = (chunk, forward) => held.push(() => forward(chunk));
    await hits(page).click();
    await expectLanded(page, "sought0", "call 1");
    const mark = page.locator(".marks span");
    const top = await topOf(mark);
    proxy.heal();
    for (const release of held) release();
    await expect.poll(async () => Number(await page.locator(".target").getAttribute("data-index"))).toBeGreaterThan(50);
    await expectTop(mark, top);

    await button(page, /^write/).click();
    await wheel(page, 1500);
    await hits(page).click();
    await expectLanded(page, "sought0", "call 1");

    await wheel(page, -1500);
    await page.keyboard.press("Control+k");
    await page.getByRole("combobox", { name: "Command or search" }).fill("sought0");
    await page.getByRole("option", { name: /sought0.*Mar 4, 2025/ }).click();
    await expectLanded(page, "sought0", "call 1");
  });

  test("switching branch keeps the switcher where it was and in focus, however long the branch", async () => {
    const entries = [
      ...chain(null, talk("Shared", 20)),
      ...chain("Sharede19", talk("Long", 200)),
      ...chain("Sharede19", talk("Short", 20)),
    ];
    const { page } = await startPage({ before: importing(entries) });
    await shows(page, "Short 19");
    await expectAtEnd(page);
    await wheel(page, -1150);
    await button(page, "Previous branch").scrollIntoViewIfNeeded();
    await drawn(page);
    const top = await topOf(page.locator(".branches"));
    for (const [name, first] of [
      ["Previous branch", "Long 0"],
      ["Next branch", "Short 0"],
    ]) {
      await button(page, name).click();
      await line(page, first).waitFor();
      await expectTop(page.locator(".branches"), top);
      await expect.poll(() => page.evaluate(() => document.activeElement.ariaLabel)).toBe(name);
    }
  });

  test("Home and End reach the true ends, and coming back finds the place, or the end", async () => {
    const { first, session, page } = await startPage({ before: importing(chain(null, talk("Line", 300))) });
    const open = (id) => page.locator(`a[href="#session=${id}"]`).click();
    const leave = async () => {
      await open(first.id);
      await shows(page, "Nothing here yet");
    };
    await transcript(page).press("Home");
    await line(page, "Line 0").waitFor();
    await expect.poll(() => transcript(page).evaluate((box) => box.scrollTop)).toBe(0);

    await wheel(page, 450);
    const reading = line(page, "Line 8");
    const top = await topOf(reading);
    await leave();
    await open(session.id);
    await expectTop(reading, top);
    await leave();
    await page.goBack();
    await expectTop(reading, top);
    await page.reload();
    await expectTop(reading, top);

    await transcript(page).press("End");
    await line(page, "Line 299").waitFor();
    await expectAtEnd(page);
    await leave();
    await ask(
      session,
      lines(40, () => "More"),
    );
    await open(session.id);
    await shows(page, "echo: More");
    await expectAtEnd(page);
  });

  test("following goes on while approvals come and go, and a small turn of the wheel ends it", async () => {
    const { model, page } = await startPage({ server: { approvals: "ask" } });
    const text = (name) => say(lines(25, (at) => `${name} ${at}\n`));
    model.reply(text("First"), bash("echo one"), bash("echo two"));
    model.reply(text("Second"));
    await send(page, "Go");
    await button(page, "Allow").first().waitFor();
    await expectAtEnd(page);

    // One approval leaves and the next comes between two frames, with a layout in between.
    await page.locator(".tray").evaluate((tray) => {
      tray.style.display = "none";
      tray.getBoundingClientRect();
      tray.style.display = "";
    });
    await drawn(page);
    await expectAtEnd(page);

    for (const command of ["echo one", "echo two"]) {
      await page.locator(".question", { hasText: command }).getByRole("button", { name: "Allow", exact: true }).click();
    }
    await shows(page, "Second 24");
    await button(page, "Send").waitFor();
    await expectAtEnd(page);
    await wheel(page, -40);
    await button(page, "Latest").waitFor();
  });
});
