import { symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { SessionManager, SettingsManager } from "@earendil-works/pi-coding-agent";
import { expect, test } from "vitest";
import { pier } from "../../support/command.ts";
import { put, putInPi, temporaryDirectory } from "../../support/files.ts";
import { startServer } from "../../support/pier.ts";
import { conversation, header, toJsonl } from "../../support/session-files.ts";

const fileOf = (id, fields) => toJsonl([header({ id, ...fields }), ...conversation(2)]);

/** Fills one of pi's folders with sessions, and with what is easily taken for one. */
function fill(folder, prefix) {
  const add = (name, id, before = "") => put(folder, name, before + fileOf(`${prefix}-${id}`));
  add("plain.jsonl", "plain");
  add("._dotted.jsonl", "dotted");
  add("late.jsonl", "late", "\n \n");
  add("upper.JSONL", "upper");
  add("plain.jsonl.bak", "backup");
  add("second.jsonl", "second", toJsonl([{ type: "event" }]));
  add("folder.jsonl/inner.jsonl", "inner");
  put(folder, "bare.jsonl", toJsonl([header({ id: `${prefix}-bare` })]));
  put(folder, "long.jsonl", fileOf(`${prefix}-long`, { note: "x".repeat(20_000) }));
  put(folder, "empty.jsonl", "");
  put(folder, "binary.jsonl", Uint8Array.of(0, 5, 22, 7, 255));
  symlinkSync(put(temporaryDirectory(), "target", fileOf(`${prefix}-linked`)), join(folder, "link.jsonl"));
  symlinkSync("nowhere", join(folder, "dangling.jsonl"));
  // As pi-subagents lays them out.
  add("plain/1a2b3c4d/run-0/session.jsonl", "child");
  add("plain/forks/fork.jsonl", "fork");
  put(folder, "subagent-artifacts/1a2b3c4d_worker_transcript.jsonl", toJsonl([{ recordType: "message" }]));
}

async function expectSameAsPi(directory, listedByPi) {
  const host = await startServer();
  const client = await host.connect();
  const { sessions } = await client.piSessions();
  expect(sessions.map(({ file }) => file).sort()).toEqual(
    listedByPi.map(({ path }) => relative(directory, path)).sort(),
  );

  const { code, stdout } = await pier(["import"], { env: { PIER_DATA_DIR: host.dataDir } });
  expect([code, stdout.trimEnd().split("\n").sort()]).toEqual([0, listedByPi.map(({ id }) => id).sort()]);
  return client;
}

test("the sidebar and pier import take what pi lists in its own directory", async () => {
  const directory = join(process.env.PI_CODING_AGENT_DIR, "sessions");
  put(directory, "loose.jsonl", fileOf("loose"));
  fill(join(directory, "--project--"), "own");
  const elsewhere = temporaryDirectory();
  put(elsewhere, "moved.jsonl", fileOf("moved"));
  symlinkSync(elsewhere, join(directory, "--linked--"));

  const listed = await SessionManager.listAll();
  expect(listed).toHaveLength(7);
  const client = await expectSameAsPi(directory, listed);
  for (const file of ["loose.jsonl", "--project--/plain/forks/fork.jsonl", "--project--/second.jsonl"]) {
    await expect(client.importPiSession(file)).rejects.toMatchObject({ code: "not_found" });
  }
});

test.each([
  ["a variable", (directory) => Object.assign(process.env, { PI_CODING_AGENT_SESSION_DIR: directory })],
  ["a setting", (directory) => putInPi("settings.json", { sessionDir: pathToFileURL(directory).href })],
])("and in a directory that %s names", async (_, choose) => {
  const directory = temporaryDirectory();
  fill(directory, "chosen");
  putInPi("sessions/--project--/unused.jsonl", fileOf("unused"));
  choose(directory);

  const listed = await SessionManager.listAll(directory);
  expect(listed).toHaveLength(6);
  await expectSameAsPi(directory, listed);
});

test("a project's own sessionDir counts in that project, and a named directory is still searched in depth", async () => {
  const env = { PIER_DATA_DIR: (await startServer()).dataDir };
  const project = temporaryDirectory();
  putInPi("settings.json", { sessionDir: "unused" });
  put(project, ".pi/settings.json", { sessionDir: "kept" });
  expect(SettingsManager.create(project).getSessionDir()).toBe("kept");
  put(project, "kept/deep/child.JSONL", fileOf("child"));
  put(project, "kept/top.jsonl", fileOf("top"));

  expect((await pier(["import"], { env, cwd: project })).stdout).toBe("top\n");
  expect((await pier(["import", "kept"], { env, cwd: project })).stdout).toBe("child\ntop\n");
});
