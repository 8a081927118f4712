import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { pier } from "../../../support/command.ts";
import { putInPi } from "../../../support/files.ts";
import { scriptModel, startServer } from "../../../support/pier.ts";
import { textOfMessage } from "../../../support/services/model.ts";
import { assistant, conversation, entry, header, toJsonl, user } from "../../../support/session-files.ts";
import { ask, lines } from "../../../support/views.ts";

const ID = header().id;

async function start() {
  const model = await scriptModel();
  const host = await startServer();
  return { model, host, client: await host.connect() };
}

test("the command and the sidebar name --repair, repair when asked, and never write the file", async () => {
  const { host, client } = await start();
  const text = `nonsense\n${toJsonl([header(), ...conversation(3)]).replace("}}\n", "}}")}`;
  const file = putInPi("sessions/--a--/1.jsonl", text);
  const env = { PIER_DATA_DIR: host.dataDir };
  expect(await pier(["import"], { env })).toMatchObject({ code: 1, stderr: expect.stringContaining("--repair") });
  const [listed] = (await client.piSessions()).sessions;
  await expect(client.importPiSession(listed.file)).rejects.toThrow("--repair");

  const warnings = [
    "line 1: left out 8 bytes that are not a whole record",
    "line 3: separated two records that had run together",
  ];
  const stderr = warnings.map((warning) => `pier: ${file}: ${warning}\n`).join("");
  expect(await pier(["import", "--repair"], { env })).toEqual({ code: 0, stdout: `${ID}\n`, stderr });
  expect(await client.importPiSession(listed.file, { repair: true })).toEqual({ session: ID, added: 0, warnings });
  expect(await (await client.export(ID)).text()).toBe(toJsonl([header(), ...conversation(3)]));
  expect(readFileSync(file, "utf8")).toBe(text);
});

test.each([3, 1])("in format %i, a repaired session goes on, and repairing it again adds nothing", async (version) => {
  const { model, client } = await start();
  const message = { role: "toolResult", toolCallId: "gone", toolName: "ls", content: [{ type: "text", text: "out" }] };
  const records = [user("u", null), entry("message", "r", "lost", { message }), assistant("u", "r", "Done")];
  const file = toJsonl([header({ version }), ...records]).replace("}}\n", '}}\n{"type":"message","id":"lost"\n');

  const first = await client.import(file, { repair: true, cwd: "." });
  expect(first.warnings.at(-1)).toMatch(/^line 4 is the result of a tool call that is lost/);
  expect(await client.import(file, { repair: true })).toEqual({ ...first, added: 0 });
  expect(await client.import(await (await client.export(ID)).text())).toEqual({ session: ID, added: 0, warnings: [] });

  const session = await client.attach(ID);
  expect(lines(session)).toEqual(["user: u", "tool: out", "assistant: Done"]);
  await ask(session, "Go on");
  expect(model.context.map(textOfMessage)).toEqual(["u", "Done", "Go on"]);
});

test("a file that has lost its header is the same session each time, and runs once it has a directory", async () => {
  const { host, client } = await start();
  const file = toJsonl(conversation(2));
  await expect(client.import(file)).rejects.toThrow(/not the header.*--repair/);
  const first = await client.import(file, { repair: true });
  expect(first).toMatchObject({ added: 2, warnings: [expect.stringContaining("--cwd")] });
  const session = await client.attach(first.session);
  await expect(session.prompt("Go")).rejects.toMatchObject({ code: "bad_directory" });

  expect(await client.import(file, { repair: true, cwd: host.workspace })).toEqual({ ...first, added: 0 });
  await ask(session, "Go");
  expect(lines(session).at(-1)).toBe("assistant: echo: Go");
});
