/** A refresh token works once. Losing its successor, or using it twice, signs the user out of pi too. */

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { isRunning, spawnServer } from "../../support/command.ts";
import { putInPi } from "../../support/files.ts";
import { gate, startModel } from "../../support/services/model.ts";
import { lines, until } from "../../support/views.ts";
import { extension, workerOf } from "../../support/workers.ts";

async function startLogin() {
  const model = await startModel();
  const login = { model, used: [], held: gate() };
  const server = createServer(async (request, response) => {
    login.used.push(request.url.slice(1));
    await login.held();
    const count = login.used.length;
    response.end(JSON.stringify({ access: `access-${count}`, refresh: `refresh-${count}`, expires: Date.now() + 1e7 }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => [model.close(), server.close()]);

  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const models = [{ id: "m", name: "M", input: ["text"], contextWindow: 99_999, maxTokens: 999, cost }];
  const body = `pi.registerProvider("rotating", {
    ...${JSON.stringify({ baseUrl: model.url, api: "openai-completions", models })},
    oauth: {
      name: "Rotating",
      login() {},
      refreshToken: async ({ refresh }) => (await fetch("http://127.0.0.1:${server.address().port}/" + refresh)).json(),
      getApiKey: ({ access }) => access,
    },
  });`;
  putInPi("extensions/rotating.js", extension(body));
  const file = putInPi("auth.json", { rotating: { type: "oauth", access: "old", refresh: "refresh-0", expires: 1 } });
  return Object.assign(login, { saved: () => JSON.parse(readFileSync(file, "utf8")).rotating.refresh });
}

test("two workers that need a fresh token at once refresh it once", async () => {
  const { model, used, held, saved } = await startLogin();
  const client = await (await spawnServer()).connect();
  const sessions = [await client.create(), await client.create()];
  expect(new Set(await Promise.all(sessions.map(workerOf))).size).toBe(2);

  await Promise.all(sessions.map((session) => session.prompt("Hello")));
  await Promise.all([held.reached, ...sessions.map((session) => until(session, () => lines(session).length === 2))]);
  held.open();
  await Promise.all(sessions.map((session) => session.settled()));
  expect([used, saved()]).toEqual([["refresh-0"], "refresh-1"]);
  expect(model.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer access-1", "Bearer access-1"]);
});

test("a server that is stopped during a refresh saves the new token first", async () => {
  const { held, saved } = await startLogin();
  const start = `fs.writeFileSync("pid", String(childProcess.spawn("sleep", ["600"], { detached: true }).pid))`;
  putInPi("extensions/child.js", extension(`pi.on("session_start", () => ${start});`));
  const host = await spawnServer(["--grace", "0s"]);
  const session = await (await host.connect()).create();
  await session.prompt("Hello");
  await held.reached;

  const stopping = host.stop();
  // Ending its children is the first thing that a worker does when it is told to end.
  const child = Number(readFileSync(`${host.workspace}/pid`, "utf8"));
  await expect.poll(() => isRunning(child)).toBe(false);
  held.open();
  await stopping;
  expect(saved()).toBe("refresh-1");
});
