import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { findObjects } from "../../../../server/agent/transcript/import/json-objects.ts";
import { parseSessionFile } from "../../../../server/agent/transcript/import/session-file.ts";
import { assistant, conversation, entry, header, toJsonl, user } from "../../../support/session-files.ts";

const json = JSON.stringify;
const HEADER = json(header());
const [A, B, C, D] = [user("a", null), assistant("b", "a", '世界 \\ "{"'), user("c", "b"), assistant("d", "c")].map(
  (record) => json(record),
);
const WHOLE = "a a>b b>c c>d";
const WITHOUT_B = "a a>c c>d";

/** An entry that holds copies of another session's entries. */
const HOLDER = json(entry("custom", "b", "a", { data: { first: user("x", null), rest: [user("y", "x"), header()] } }));

const bytesOf = (...pieces) => Buffer.concat(pieces.map((piece) => Buffer.from(piece)));
const repair = (...pieces) => parseSessionFile([bytesOf(...pieces)], true);
const treeOf = ({ entries }) =>
  entries.map(({ entry: { id, parentId } }) => (parentId ? `${parentId}>${id}` : id)).join(" ");

const RAN_TOGETHER = "line 3: separated two records that had run together";
const LOST_B = (line) => `line ${line} names a parent that is not in the file, b; it was joined to line 2`;

test.each([
  ["whole records on one line", [`${B}${C} ${D}`, "\n", D], WHOLE, [RAN_TOGETHER, RAN_TOGETHER, /line 4 repeats/]],
  ["a torn record and a whole one", [B.slice(0, 50), `${C}\n${D}`], WITHOUT_B, [/^line 3: left out 50 b/, LOST_B(3)]],
  ["a split record", [`${B.slice(0, 9)}\r\n${B.slice(9)}\n${C}\n${D}`], WHOLE, [/^lines 3 to 4: joined/]],
  ["an indented record", [`${json(JSON.parse(B), null, 2)}\n${C}\n${D}`], WHOLE, [/^lines 3 to \d+: joined/]],
  ["a run of NULs", [Buffer.alloc(4096), `${B}\n${C}\n${D}`], WHOLE, [/^line 3: left out 4096 bytes/]],
  ["garbage", [`oops {"\nnull\n{}\n${B}\n${C}\n${D}`], WHOLE, [/^lines 3 to 5: left out 15 bytes/]],
  ["a lost line", [`${C}\n${D}`], WITHOUT_B, [LOST_B(3)]],
  ["no message", [toJsonl([entry("message", "b", "a")]), `${C}\n${D}`], WITHOUT_B, [/3 has no message/, LOST_B(4)]],
  ["a cycle", [toJsonl([user("b", "c")]), `${C}\n${D}`], WHOLE, [/^line 3 is its own ancestor.*joined to line 2/]],
  ["its own parent", [toJsonl([user("b", "b")]), `${C}\n${D}`], WHOLE, [/^line 3 is its own ancestor/]],
])("%s: refused by default, and saved by a repair", async (_, pieces, tree, warnings) => {
  const file = bytesOf(`${HEADER}\n${A}\n`, ...pieces);
  await expect(parseSessionFile([file], false)).rejects.toThrow(/^line 3 .*pier import --repair/);
  const repaired = await repair(file);
  expect([treeOf(repaired), repaired.leaf]).toEqual([tree, "d"]);
  expect(repaired.warnings).toEqual(warnings.map((warning) => expect.stringMatching(warning)));
});

test("a sound file is read to the letter, with no warning", async () => {
  const file = `\ufeff${[HEADER, A, "", HOLDER, C].join("\r\n")}`;
  const repaired = await repair(file);
  expect(repaired.entries.map((filed) => filed.source.json)).toEqual([A, HOLDER, C]);
  expect(repaired).toEqual(await parseSessionFile([bytesOf(file)], false));
});

test("bytes that are not UTF-8 cost only themselves", async () => {
  const repaired = await repair(`${HEADER}\n`, Buffer.from(toJsonl([user("a", null, "café!")]), "latin1"));
  expect(repaired.entries[0].entry.message.content).toBe("caf\ufffd!");
  expect(repaired.warnings).toEqual(["line 2: replaced bytes that are not UTF-8 with U+FFFD"]);
});

describe.each([
  ["a message", B],
  ["an entry that holds entries", HOLDER],
])("at every byte of %s", (_, text) => {
  const record = Buffer.from(text);
  const cuts = Array.from({ length: record.length - 1 }, (_, index) => index + 1);
  const between = (...pieces) => repair(`${HEADER}\n${A}\n`, ...pieces, `${C}\n${D}\n`);

  test.each(["", "\n", "\0\0\0"])("a tear before %j loses that record alone", async (separator) => {
    for (const cut of cuts) expect(treeOf(await between(record.subarray(0, cut), separator)), cut).toBe(WITHOUT_B);
  });

  test("losing what comes before loses that record alone", async () => {
    for (const cut of cuts) expect(treeOf(await between("\0", record.subarray(cut), "\n")), cut).toBe(WITHOUT_B);
  });

  test("a line break loses nothing", async () => {
    for (const cut of cuts) {
      const { entries } = await between(record.subarray(0, cut), "\n", record.subarray(cut), "\n");
      expect(entries.map((filed) => filed.source.json)).toEqual([A, text, C, D]);
    }
  });
});

test("a nested entry that a split has left on a line of its own is not an entry", async () => {
  const nested = json(user("x", null));
  const split = HOLDER.replace(nested, `\n${nested}\n`);
  expect(treeOf(await repair([HEADER, A, split, C, D].join("\n")))).toBe(WHOLE);
});

test("the children of lost entries are joined to the branch that the remains name", async () => {
  const torn = [user("lost1", "a"), user("lost2", "lost1")].map((record) => `${json(record).slice(0, 70)}\n`);
  const rest = [
    user("e", "lost2"),
    user("f", "lost1"),
    entry("compaction", "g", "e", { summary: "Summary", firstKeptEntryId: "lost1" }),
  ];
  const repaired = await repair(`${HEADER}\n${A}\n${B}\n`, ...torn, toJsonl(rest));
  expect(treeOf(repaired)).toBe("a a>b a>e a>f e>g");
  expect(repaired.entries.at(-1).entry.firstKeptEntryId).toBe("e");
});

test("an entry with a used id, or with none, is kept under a new one", async () => {
  const again = user("a", "b", "Again");
  const records = [again, again, user("c", "a"), user(undefined, undefined, "No id")];
  const { entries, warnings } = await repair(`${HEADER}\n${A}\n${B}\n`, toJsonl(records));
  const ids = entries.map((filed) => filed.entry.id);
  expect(new Set(ids).size).toBe(5);
  expect(entries.map((filed) => filed.entry.parentId)).toEqual([null, ...ids.slice(0, -1)]);
  expect(warnings).toEqual([
    "line 4 has the same id as line 2; it was given another",
    "line 5 repeats line 4 and was left out",
    "line 7 has no usable id; it was given one",
  ]);
});

test("a line that is repeated exactly needs no repair in format 2 either", async () => {
  const file = bytesOf([json(header({ version: 2 })), A, A].join("\n"));
  expect((await parseSessionFile([file], false)).warnings).toEqual(["line 3 repeats line 2 and was left out"]);
});

test("whatever the ids and parents, every entry is kept and comes after its parent", async () => {
  const id = fc.constantFrom(..."abcdef");
  const property = fc.asyncProperty(fc.array(fc.tuple(id, fc.option(id))), async (pairs) => {
    const records = pairs.map(([own, parent], index) => user(own, parent, `text ${index}`));
    const seen = new Set([null]);
    for (const filed of (await repair(toJsonl([header(), ...records]))).entries) {
      expect(seen).toContain(filed.entry.parentId);
      seen.add(filed.entry.id);
    }
    expect(seen.size).toBe(records.length + 1);
  });
  await fc.assert(property, { numRuns: 300 });
});

test("the last line's warning names --repair only if that would save something", async () => {
  const warningsOf = async (last) => (await parseSessionFile([bytesOf(`${HEADER}\n${A}\n${last}`)], false)).warnings;
  expect(await warningsOf(B + C)).toEqual([expect.stringContaining("--repair")]);
  expect(await warningsOf(HOLDER.slice(0, -1))).toEqual(["line 3, the last, is incomplete and was left out"]);
});

test.each([
  ["a newer format", toJsonl([header({ version: 4 })])],
  ["two sessions", toJsonl([header(), header({ id: "other" })])],
  ["a log of something else", toJsonl([{ type: "event", timestamp: "today" }])],
  ["UTF-16", Buffer.from(`\ufeff${HEADER}\n${A}\n`, "utf16le")],
])("%s is refused either way, and --repair is not offered", async (_, file) => {
  await expect(parseSessionFile([bytesOf(file)], false)).rejects.toThrow(/Nothing was imported\.$/);
  await expect(repair(file)).rejects.toMatchObject({ code: "bad_file" });
});

test("the warnings are bounded", async () => {
  const { entries, warnings } = await repair(toJsonl([header(), ...conversation(500)]).replaceAll("\n", ""));
  expect([entries.length, warnings.length, warnings.at(-1)]).toEqual([500, 51, "and 450 more warnings"]);
});

test.each(["{", '{"', '{"a":', '{"a":[', '{"a":"{', '{"a":{}', '{"a":"\\', '{"a":"{   ', "{\n\n\n", '{"a":1}   '])(
  "a line of %j over and over has each byte read only a few times",
  (piece) => {
    const bytes = Buffer.from(piece.repeat(12_000));
    let reads = 0;
    const counting = new Proxy(bytes, {
      get(target, key) {
        if (key === "indexOf") return target.indexOf.bind(target);
        if (key !== "length") reads++;
        return target[key];
      },
    });
    Array.from(findObjects(counting));
    expect(reads / bytes.length).toBeLessThan(12);
  },
);
