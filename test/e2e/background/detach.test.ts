import { appendFileSync, existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { LogFile } from "../../../bin/background/log-file.ts";
import { defaultDataDir, endServerAfterwards, linkIn, serverPid, standInManager } from "../../support/background.ts";
import { isRunning, launch, launchPier, pier, spawnServer } from "../../support/command.ts";
import { put, ROOT, temporaryDirectory } from "../../support/files.ts";
import { connectTo, scriptModel, startServer } from "../../support/pier.ts";
import { bash } from "../../support/services/model.ts";
import { findProgram } from "../../support/services/programs.ts";
import { SOAKING } from "../../support/soak.ts";

const DETACH = ["serve", "--detach", "--port", "0"];

test("--detach returns with a server that is ready, keeps a small private log, and pier stop ends it", async () => {
  await scriptModel();
  endServerAfterwards();
  const cwd = temporaryDirectory();
  put(cwd, "app/file", "");
  const started = await pier([...DETACH, "--workspace", "app", "--host", "localhost"], { cwd });
  expect(started).toMatchObject({ code: 0, stderr: expect.stringContaining("pier stop") });
  const { url, token } = linkIn(started.stdout);
  expect((await fetch(`${url}/readyz`)).status).toBe(200);
  const client = await connectTo(url, token);
  expect((await client.browse()).directories).toEqual([join(cwd, "app")]);
  const pid = serverPid();

  const second = await pier(DETACH);
  expect(second).toMatchObject({ code: 1, stdout: "" });
  expect(second.stderr).toContain(`already running on ${defaultDataDir()}, as process ${pid}, at ${url}`);

  const log = join(defaultDataDir(), "server.log");
  expect(readFileSync(log, "utf8")).toBe(`Pier is listening on ${url}\n`);
  // Exactly up to the limit, so that the server cannot move the log while this is still being written.
  const limit = 5 * 1024 * 1024;
  appendFileSync(log, "x".repeat(limit - statSync(log).size));
  await expect.poll(() => statSync(log).size).toBe(0);
  expect(statSync(`${log}.1`).size).toBe(limit);
  for (const file of [log, `${log}.1`]) expect(statSync(file).mode & 0o777).toBe(0o600);

  // A flag may follow a prompt, and that prompt must not stop the server.
  expect((await pier(["stop", "the", "build", "-p"])).stdout).toBe("echo: stop the build\n");
  const remote = await pier(["stop"], { env: { PIER_URL: url } });
  expect(remote).toMatchObject({ code: 1, stderr: expect.stringContaining("PIER_URL is set") });

  expect(await pier(["stop"])).toMatchObject({ code: 0, stdout: "Pier has stopped.\n" });
  expect(isRunning(pid)).toBe(false);
  expect(readFileSync(log, "utf8")).toMatch(/^{.*got SIGTERM/);
  expect(existsSync(join(defaultDataDir(), "process.json"))).toBe(false);
  expect(await pier(["stop"])).toMatchObject({ code: 0, stdout: expect.stringContaining("No Pier server is running") });
});

test.skipIf(!findProgram("script"))("it outlives its terminal, and the launcher that npm start uses", async () => {
  endServerAfterwards();
  const args = JSON.stringify([join(ROOT, "dist/bundle/pier.js"), ...DETACH]);
  const source = `import { handOver } from "${pathToFileURL(join(ROOT, "scripts/node.js"))}";
    handOver(process.execPath, ${args});`;
  const launcher = put(process.env.HOME, "launcher.mjs", source);
  // `kill -HUP 0` reaches the shell's whole process group, as the closing of a terminal does.
  const line = `"${process.execPath}" "${launcher}"; kill -HUP 0`;
  const env = { PIER_TOKEN: "a token/of mine" };
  const { stdout } = await launch("script", ["-qc", line, "/dev/null"], { env, input: null }).ended;

  const { url, token } = linkIn(stdout.replaceAll("\r", ""));
  expect(token).toBe(env.PIER_TOKEN);
  await connectTo(url, token);
  expect(readFileSync(join(defaultDataDir(), "server.log"), "utf8")).not.toContain("stopping");
});

test("a server that cannot start gives its own reason, and no earlier one", async () => {
  endServerAfterwards();
  const { port } = new URL((await startServer()).url);
  const file = put(process.env.HOME, "file", "");
  for (const [flags, reason] of [
    [["--workspace", "missing"], /^pier: The workspace \S+missing is not a directory.*\n$/],
    [["--port", port], new RegExp(`^pier: [^\n]*${port}.*\n$`)],
    [["--data-dir", file], /^pier: Cannot use the data directory.*\n$/],
  ]) {
    expect(await pier([...DETACH, ...flags])).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(reason) });
  }
});

test.runIf(SOAKING)("of two that start at once, one runs and the other says why not", async () => {
  endServerAfterwards();
  const outcomes = await Promise.all([pier(DETACH), pier(DETACH)]);
  expect(outcomes.map(({ code }) => code).sort()).toEqual([0, 1]);
  expect(outcomes.find(({ code }) => code === 1).stderr).toMatch(/Another Pier server|already running/);
  expect(outcomes.find(({ code }) => code === 0).stderr).not.toContain("Another Pier server");
});

test("in a log that two starts share, one's failure is not taken for a warning, nor the reverse", () => {
  const log = new LogFile(defaultDataDir());
  log.prepare();
  appendFileSync(log.path, "pier: Another Pier server is using it.\npier: warning: no TLS.\n");
  expect([log.reason(), log.warnings()]).toEqual(["Another Pier server is using it.", ["warning: no TLS."]]);
});

test("a server drops the record of a killed one that had its process id, as happens in a container", async () => {
  const record = put(defaultDataDir(), "process.json", "");
  const wrapper = ["sh", "-c", `echo '{"pid":'$$'}' > "$RECORD"; exec "$0" "$@"`];
  // This start fails before it can write a record of its own over that one.
  const failed = await pier(["serve", "--workspace", "missing"], { wrapper, env: { RECORD: record } });
  expect(failed.stderr).toContain("is not a directory");
  expect(existsSync(record)).toBe(false);
});

test("--detach is refused on Windows, where nothing could find the server again", async () => {
  endServerAfterwards();
  const refused = await standInManager("win32").pier(DETACH);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("does not work on Windows") });
});

test("pier stop lets a run finish, and returns only when the server has ended", async () => {
  const model = await scriptModel();
  const host = await spawnServer(["--grace", "1m"]);
  const session = await (await host.connect()).create();
  model.reply(bash("until [ -e gate ]; do sleep 0.05; done"));
  await session.prompt("Wait");

  const stopping = launchPier(["stop"]);
  await expect.poll(() => stopping.output.stderr).toContain("runs get 60s to finish");
  expect(isRunning(host.process.child.pid)).toBe(true);
  put(host.workspace, "gate", "");
  expect(await stopping.ended).toMatchObject({ code: 0, stdout: "Pier has stopped.\n" });
  expect(isRunning(host.process.child.pid)).toBe(false);
  expect(model.requests).toHaveLength(2);
});

test("pier stop signals no process that merely has the id of a dead server, nor a program that embeds Pier", async () => {
  const bystander = launch("sleep", ["600"]).child;
  const stale = { pid: bystander.pid, startedBy: "detach", graceMs: 0, url: "http://127.0.0.1:1" };
  for (const name of ["process.json", "server.json"]) put(defaultDataDir(), name, stale);
  put(defaultDataDir(), "lock", "");
  expect(await pier(["stop"])).toMatchObject({ code: 0, stdout: expect.stringContaining("No Pier server") });

  await startServer({ dataDir: defaultDataDir() });
  const refusal = `process ${process.pid}, which is a program that embeds Pier`;
  expect(await pier(["stop"])).toMatchObject({ code: 1, stderr: expect.stringContaining(refusal) });
  expect(isRunning(bystander.pid)).toBe(true);
});

test("pier stop leaves a server to the unit that would start it again", async () => {
  const host = await spawnServer([], { wrapper: ["sh", "-c", 'SYSTEMD_EXEC_PID=$$ exec "$0" "$@"'] });
  expect(await pier(["stop"])).toMatchObject({ code: 1, stderr: expect.stringContaining("would start it again") });
  expect((await fetch(`${host.url}/readyz`)).status).toBe(200);
});

test.runIf(SOAKING)("pier stop kills a server that is frozen", async () => {
  const host = await spawnServer(["--grace", "0"]);
  host.process.child.kill("SIGSTOP");
  expect(await pier(["stop"])).toMatchObject({ code: 0, stderr: expect.stringContaining("being killed") });
  expect(isRunning(host.process.child.pid)).toBe(false);
});
