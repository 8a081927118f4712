import { mkdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { launch, PI, pier, spawnServer } from "../support/command.ts";
import { put, putInPi, temporaryDirectory } from "../support/files.ts";
import { scriptModel, startServer, startSession } from "../support/pier.ts";
import { gate, textOfMessage } from "../support/services/model.ts";
import { conversation, header, toJsonl } from "../support/session-files.ts";
import { ask, lines, until } from "../support/views.ts";

const fileOf = (id) => toJsonl([header({ id, version: undefined }), ...conversation(2)]);

test("a session goes to the real pi, is continued there, and comes back", async () => {
  const model = await scriptModel();
  const host = await spawnServer();
  const session = await (await host.connect()).create();
  await ask(session, "In Pier");

  const file = put(process.env.HOME, "exported.jsonl", (await pier(["export", session.id])).stdout);
  const provider = { baseUrl: model.url, api: "openai-completions", apiKey: "k", models: [{ id: "m" }] };
  putInPi("models.json", { providers: { mine: provider } });
  const run = await launch(process.execPath, [PI, "--session", file, "--model", "mine/m", "-p", "In pi"], {
    cwd: host.workspace,
  }).ended;
  expect(run).toMatchObject({ code: 0, stdout: "echo: In pi\n" });
  expect(model.context.map(textOfMessage)).toEqual(["In Pier", "echo: In Pier", "In pi"]);

  expect(await pier(["import", file])).toEqual({ code: 0, stdout: `${session.id}\n`, stderr: "" });
  await until(session, (view) => view.items.length === 4);
  await ask(session, "Back");
  expect(model.context.map(textOfMessage).slice(2)).toEqual(["In pi", "echo: In pi", "Back"]);

  const { stdout: page } = await pier(["export", session.id, "--html"]);
  const [, data] = /<script id="session-data"[^>]*>([^<]+)</.exec(page);
  expect(Buffer.from(data, "base64").toString()).toContain("echo: Back");
});

test("with no argument it takes the user's sessions, leaves them unchanged, and goes on past a bad one", async () => {
  await spawnServer();
  expect((await pier(["import"])).stderr).toContain("There is no ");
  const old = putInPi("sessions/--a--/1.jsonl", fileOf("first"));
  const bad = putInPi("sessions/--a--/2.jsonl", fileOf("second").replace("\n", "\nnonsense\n"));
  putInPi("sessions/--b--/3.jsonl", `${fileOf("third")}{"torn`);
  putInPi("sessions/--b--/notes.txt", "");

  const { code, stdout, stderr } = await pier(["import"]);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "first\nthird\n" });
  expect(stderr.trimEnd().split("\n")).toEqual([
    expect.stringContaining(`pier: ${bad}: line 2 is not valid JSON`),
    expect.stringMatching(/3\.jsonl: line 4, the last, is incomplete/),
    "pier: imported 2 of 3 files",
  ]);
  expect(readFileSync(old, "utf8")).toBe(fileOf("first"));
});

test("a backup taken during a run opens as a data directory, and never replaces a file", async () => {
  const { model, host, session } = await startSession();
  await ask(session, "One");
  const hold = gate();
  model.reply(hold);
  await session.prompt("Two");
  await hold.reached;

  const dataDir = join(temporaryDirectory(), "restored");
  const backUp = () => pier(["backup", join(dataDir, "pier.db"), "--data-dir", host.dataDir]);
  expect((await backUp()).stderr).toContain("Could not write the backup");
  mkdirSync(dataDir);
  expect(await backUp()).toEqual({ code: 0, stdout: "", stderr: "" });
  expect(statSync(join(dataDir, "pier.db")).mode & 0o777).toBe(0o600);
  expect((await backUp()).stderr).toContain("exists");

  const restored = await (await (await startServer({ dataDir })).connect()).attach(session.id);
  expect(lines(restored)).toEqual(["user: One", "assistant: echo: One", "user: Two", "notice: interrupted"]);
});
