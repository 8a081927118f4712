import { expect, test } from "vitest";
import { launchPier, pier } from "../support/command.ts";
import { installExtension, temporaryDirectory } from "../support/files.ts";
import { startSession } from "../support/pier.ts";
import { gate } from "../support/services/model.ts";

/** Sessions that run at once get a directory each, so that none is warned of another. */
const directories = (length) => Array.from({ length }, temporaryDirectory);

const addressOf = ({ url, token }) => ({ PIER_URL: url, PIER_TOKEN: token });

test("each command reports an extension that did not load once, on stderr, and still runs", async () => {
  const path = installExtension(String.raw`throw new Error("No \x1b]0;title\x07\x1b[2Jguard\ntoday");`);
  const workspaces = directories(4);
  const { host, session } = await startSession({ workspaces });
  const env = addressOf(host);
  const [print, json, rpc, attach, doctor] = await Promise.all([
    pier(["--cwd", workspaces[1], "-p", "Hello"], { env }),
    pier(["--cwd", workspaces[2], "--mode", "json", "Hello"], { env }),
    pier(["--cwd", workspaces[3], "--mode", "rpc"], { env, input: '{"type":"get_commands"}\n' }),
    pier(["attach", session.id], { env, input: "Hello\n" }),
    pier(["doctor"], { env }),
  ]);

  const error = `${path}: Failed to load extension: No guard today`;
  for (const outcome of [print, json, rpc, attach]) {
    expect(outcome).toMatchObject({ code: 0, stderr: `pier: an extension did not load: ${error}\n` });
    expect(outcome.stdout).not.toContain("No guard");
  }
  expect(print.stdout).toBe("echo: Hello\n");
  for (const { stdout } of [json, attach]) expect(stdout).toContain("echo: Hello");
  expect(JSON.parse(rpc.stdout)).toMatchObject({ command: "get_commands", success: true });
  expect(doctor).toMatchObject({ code: 1, stdout: expect.stringMatching(/ok +Workers +none, .* own process/) });
  expect(doctor.stdout).toContain(`FAIL  Extensions      ${error}\n`);
});

test("a prompt that waits for a worker says so once, and pier doctor counts it", async () => {
  installExtension("");
  const workspaces = directories(2);
  const { model, host, session } = await startSession({ workspaces, workers: true, maxWorkers: 2 });
  const env = addressOf(host);
  const busy = gate();
  model.reply(busy);
  await session.prompt("Hold the worker");
  await busy.reached;

  const waiting = launchPier(["--cwd", workspaces[1], "-p", "Hello"], { env });
  await expect.poll(() => waiting.output.stderr, { timeout: 30_000 }).not.toBe("");
  const { code, stdout } = await pier(["doctor"], { env });
  expect(stdout).toMatch(/warn +Workers +\d running, with a limit of 2; 1 session waiting.*\nok +Extensions/);
  expect(code).toBe(0);

  await session.abort();
  const stderr = "pier: every worker is busy, so the agent waits for one\n";
  expect(await waiting.ended).toEqual({ code: 0, stdout: "echo: Hello\n", stderr });
});
