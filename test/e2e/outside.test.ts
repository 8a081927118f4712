import { describe, expect, test } from "vitest";
import { launch, PIER, pier } from "../support/command.ts";
import { scriptModel, startServer } from "../support/pier.ts";
import { findProgram } from "../support/services/programs.ts";

/** The commands run in the test's home, which is not a workspace. */
async function start() {
  await scriptModel();
  const host = await startServer();
  const client = await host.connect();
  const env = { PIER_DATA_DIR: host.dataDir };
  return {
    ...{ host, env },
    directories: async () => (await client.list()).sessions.map(({ cwd }) => cwd),
    type(line) {
      const command = line.replace("pier", `"${process.execPath}" "${PIER}"`);
      return launch("script", ["-qec", command, "/dev/null"], { env, input: null }).ended;
    },
  };
}

describe("outside the server's workspaces", () => {
  test.skipIf(!findProgram("script"))("a command is refused if any of its streams is a terminal", async () => {
    const { type, directories } = await start();
    const typed = [
      "echo diff | pier -p Review > answer",
      "pier -c -p Go > answer 2>&1",
      "pier --mode json Go < /dev/null 2> errors",
      "pier --mode rpc < /dev/null",
    ];
    const outcomes = await Promise.all(typed.map(type));
    expect(outcomes.map(({ code }) => code)).toEqual([1, 1, 1, 1]);
    expect(outcomes[0].stdout).toContain(`${process.env.HOME} is outside the server's workspaces. Use a directory in`);
    expect(await directories()).toEqual([]);
  });

  test.skipIf(!findProgram("script"))("a program that drives RPC may pass its terminal on as stderr", async () => {
    const { host, type, directories } = await start();
    expect((await type("pier --mode rpc < /dev/null > records")).code).toBe(0);
    expect(await directories()).toEqual([host.workspace]);
  });

  test("a script runs in the first workspace with a warning, unless it says --cwd .", async () => {
    const { host, env, directories } = await start();
    expect(await pier(["-p", "Go"], { env })).toEqual({
      code: 0,
      stdout: "echo: Go\n",
      stderr: `pier: this directory is outside the server's workspaces; using ${host.workspace}\n`,
    });
    expect((await pier(["-p", "Go", "--cwd", "."], { env })).code).toBe(1);
    expect(await directories()).toEqual([host.workspace]);
  });
});
