import { appendFileSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readAdded } from "../../../server/following/added-lines.ts";
import { put, putInPi, temporaryDirectory } from "../../support/files.ts";
import { startSession } from "../../support/pier.ts";
import { textOfMessage } from "../../support/services/model.ts";
import { assistant, conversation, entry, header, toJsonl, user } from "../../support/session-files.ts";
import { ask, lines, until } from "../../support/views.ts";

async function importFile({ host, client }, id) {
  const content = toJsonl([header({ id, cwd: host.workspace }), user("a", null), assistant("b", "a")]);
  const path = putInPi(`sessions/--project--/2025_${id}.jsonl`, content);
  await client.import(readFileSync(path, "utf8"));
  return { session: await client.attach(id), append: (...entries) => appendFileSync(path, toJsonl(entries)) };
}

test("an imported session follows its file until it goes on in Pier, and then the owner chooses", async () => {
  const world = await startSession();
  const { session, append } = await importFile(world, "followed");
  await session.commands();
  append(user("c", "b"), assistant("d", "c"));
  await until(session, ({ head }) => head === "d");

  await ask(session, "in Pier");
  expect(world.model.context.map(textOfMessage)).toEqual(["a", "b", "c", "d", "in Pier"]);
  append(user("e", "d"), assistant("f", "e"));
  await until(session, ({ otherBranch }) => otherBranch === "f");
  await session.chooseBranch("current");
  expect(session.view.otherBranch).toBeUndefined();
  expect(lines(session).at(-1)).toBe("assistant: echo: in Pier");

  // What pi adds while the server is down is found at the next start.
  await world.host.stop();
  append(user("g", "f"));
  await world.host.start();
  await until(session, ({ otherBranch }) => otherBranch === "g");
  await session.chooseBranch("other");
  append(assistant("h", "g"));
  await until(session, ({ head }) => head === "h");
  expect(session.view.otherBranch).toBeUndefined();
});

test("a session that was deleted, or disconnected on purpose, is not followed", async () => {
  const world = await startSession();
  const { client } = world;
  // The files are checked in the order of their names, so the last one shows that the others have been seen.
  const [deleted, secret, last] = [
    await importFile(world, "1"),
    await importFile(world, "2"),
    await importFile(world, "3"),
  ];
  await client.delete("1");
  secret.append(user("before", "b"), entry("custom", "off", "before", { customType: "pier.off" }));
  for (const { append } of [deleted, secret, last]) append(user("c", "b"));
  await until(last.session, ({ head }) => head === "c");
  await until(secret.session, ({ head }) => head !== "b");
  expect(await (await client.export("2")).text()).not.toContain('"id":"c"');
  await expect(client.attach("1")).rejects.toMatchObject({ code: "not_found" });
});

test("only the added lines are looked at, however they were saved, and a half-written line waits", async () => {
  const long = user("long", "e999", "é".repeat(100_000));
  const added = `\r\n${JSON.stringify(long)}\r\nnot JSON\n${toJsonl([assistant("last", "long")])}{"type":"mess`;
  const path = put(temporaryDirectory(), "session.jsonl", toJsonl([header(), ...conversation(1000)]) + added);
  const asked = [];
  const { after, lines: found } = await readAdded(path, async (id) => asked.push(id) && id.startsWith("e"));
  expect([after, asked]).toEqual(["e999", ["last", "long", "e999"]]);
  expect(found.map(({ json }) => JSON.parse(json))).toEqual([long, assistant("last", "long")]);
});
