import { expect, test } from "vitest";
import { LIMITS } from "../../../../protocol/index.ts";
import { startSession } from "../../../support/pier.ts";
import { bash, call, say } from "../../../support/services/model.ts";
import { conversation, header, toJsonl } from "../../../support/session-files.ts";
import { query } from "../../../support/store.ts";
import { ask } from "../../../support/views.ts";

async function startWith(texts) {
  const world = await startSession();
  await world.client.import(toJsonl([header(), ...conversation(texts.length, (index) => texts[index])]));
  const find = async (words) => (await world.client.search(words)).hits.map(({ item }) => texts[item?.slice(1)]);
  return { ...world, find };
}

test("search finds words in any case and script, and takes no character as syntax", async () => {
  const texts = [
    "The Build failed",
    "修复数据库连接的bug",
    "数量和证据",
    "Café ＡＢＣ",
    "call parse_config() NOT now",
    "failed the build",
    "テストを実行",
    "Ёлка",
  ];
  const { find } = await startWith(texts);
  const cases = {
    "build FAILED": [5, 0],
    '"build failed"': [0],
    "“build failed”": [0],
    buil: [5, 0],
    数据: [1],
    库: [1],
    "连接 BUG": [1],
    据数: [],
    "cafe abc": [3],
    "parse_config()": [4],
    NOT: [4],
    実行: [6],
    елка: [7],
    'text: scope* OR ("': [],
    items: [],
    "*\0 ^": [],
    "": [],
  };
  for (const [words, indexes] of Object.entries(cases)) {
    expect(await find(words), words).toEqual(indexes.map((index) => texts[index]));
  }
});

test("it reaches far into a long item, and into tool calls and their output", async () => {
  const { model, client, session } = await startWith([`${"hay ".repeat(100_000)}néedle ${"hay ".repeat(100)}`]);
  expect((await client.search("needle")).hits[0].snippet).toMatch(/^….* hay néedle hay .*…$/);

  model.reply(bash("true\nprintf 'out%s' put"));
  await ask(session, "Go");
  const [, reply, result] = session.view.items;
  expect((await client.search("printf")).hits.map(({ item }) => item)).toEqual([reply.id]);
  expect((await client.search("output", { session: session.id })).hits.at(-1).item).toBe(result.id);
});

test("it finds a word after a long run of brackets, or of combining marks", async () => {
  const { model, client, session } = await startSession();
  // Each of these takes minutes where the cost is quadratic.
  model.reply(call("none", { text: `${"[".repeat(900_000)} after the bracket` }));
  model.reply(say(`a${"\u0301\u0316".repeat(200_000)} after the mark`));
  await ask(session, "Go");
  const snippets = (await client.search("after")).hits.map(({ snippet }) => snippet);
  expect(snippets).toEqual([
    expect.stringMatching(/ after the mark$/),
    expect.stringMatching(/^….* after the bracket$/),
  ]);
});

test("a snippet shows the word that was found, and not an earlier one that contains it", async () => {
  const hay = " hay".repeat(60);
  const { client } = await startWith([`concatenate écat category${hay} the cat sat${hay} 修复cat连接${hay} a dogma`]);
  const snippets = {
    '"cat"': "the cat sat",
    '"cat" "category"': "concatenate",
    "cat sat": "the cat sat",
    复: "修复cat连接",
    dog: "a dogma",
  };
  for (const [words, shown] of Object.entries(snippets)) {
    expect((await client.search(words)).hits[0].snippet, words).toContain(shown);
  }
});

test("a snippet has the text on both sides of its word, wherever in a long item that falls", async () => {
  const { model, client, session } = await startSession();
  for (const offset of [49_150, 51_190, 51_200]) {
    model.reply(say(`${"hay ".repeat(20_000).slice(-offset)}found${offset} ${"hay ".repeat(1000)}`));
    await ask(session, "Go");
    const [{ snippet }] = (await client.search(`found${offset}`)).hits;
    expect(snippet).toMatch(/^…(hay ){10}found\d+( hay){27}.{0,2}…$/);
  }
});

test("names come first, pages follow on, and what is renamed or deleted is no longer found", async () => {
  const { host, client, session } = await startWith(Array.from({ length: 45 }, () => "otter"));
  await session.rename("Otter notes");
  const items = [];
  for (let page = { next: undefined }; page.next !== null; items.push(...page.hits.map(({ item }) => item))) {
    page = await client.search("otter", { cursor: page.next });
    expect(page.hits.length).toBeLessThanOrEqual(LIMITS.searchHits);
  }
  expect(items).toEqual([null, ...Array.from({ length: 45 }, (_, index) => `e${44 - index}`)]);
  await expect(client.search("otter", { cursor: "7" })).rejects.toMatchObject({ code: "invalid_request" });

  await session.rename("Beaver notes");
  await client.delete("the-session");
  expect((await client.search("otter")).hits).toEqual([]);
  expect(query(host, "select rowid from words where words match 'otter'")).toEqual([]);
});

test("hits are newest first though an old session was stored last, and pages hold each once", async () => {
  const { client, session } = await startSession();
  await ask(session, "otter");
  const old = conversation(LIMITS.searchBatch - 10, () => "otter");
  await client.import(toJsonl([header(), ...old]));
  const { hits } = await client.search("otter");
  const expected = [...session.view.items.toReversed(), { id: old.at(-1).id, time: Date.parse(old[0].timestamp) }];
  expect(hits.slice(0, 3).map(({ item, time }) => [item, time])).toEqual(expected.map(({ id, time }) => [id, time]));

  // These make a second batch, and what is said between two pages must not shift the first.
  await client.import(toJsonl([header({ id: "another" }), ...old.slice(0, 30)]));
  const found = [];
  for (let page = { next: undefined }; page.next !== null; found.push(...page.hits)) {
    page = await client.search("otter", { cursor: page.next });
    if (found.length === 0) await ask(session, "otter");
  }
  const distinct = new Set(found.map((hit) => `${hit.session.id} ${hit.item}`));
  expect([found.length, distinct.size]).toEqual([old.length + 32, old.length + 32]);

  const ofOlderServer = JSON.stringify([false, "the-session", "e1"]);
  const rest = await client.search("otter", { cursor: ofOlderServer });
  expect(rest.hits.map(({ item }) => item)).toEqual([expected[0].id, expected[1].id, "e0"]);
});

test("an archived session leaves the list but not the search, keeps its place, and returns with a prompt", async () => {
  const { client, session } = await startSession();
  await ask(session, "Walrus");
  const [before] = (await client.list()).sessions;
  expect([before.name, before.preview, session.view.preview]).toEqual([null, "Walrus", "Walrus"]);
  await session.archive();
  expect((await client.list()).sessions).toEqual([]);
  expect((await client.list({ archived: true })).sessions).toEqual([{ ...before, archived: true }]);
  expect((await client.search("walrus")).hits[0].session.archived).toBe(true);
  await ask(session, "Back");
  expect((await client.list()).sessions).toHaveLength(1);
});
