import { once } from "node:events";
import { connect } from "node:net";
import Fastify from "fastify";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CLOSE_CODES } from "../../protocol/index.ts";
import { pierPlugin } from "../../server/index.ts";
import { launch, PIER, spawnServer } from "../support/command.ts";
import { installExtension, temporaryDirectory } from "../support/files.ts";
import { http } from "../support/http.ts";
import { connectTo, scriptModel, startServer } from "../support/pier.ts";
import { greet, openSocket } from "../support/raw.ts";
import { gate, say } from "../support/services/model.ts";
import { ask, lines } from "../support/views.ts";

async function startAsPlugin(options, prepare = (_app) => {}) {
  const app = Fastify();
  onTestFinished(() => app.close());
  const token = "the-token";
  await app.register(pierPlugin, { token, inMemory: true, workspaces: [temporaryDirectory()], ...options });
  prepare(app);
  return { token, url: await app.listen({ port: 0, host: "127.0.0.1" }), stop: () => app.close() };
}

/** Asks for an upgrade, and never closes its own side. */
async function askForUpgrade({ url, token }) {
  const socket = connect({ port: new URL(url).port, host: "127.0.0.1", allowHalfOpen: true });
  onTestFinished(() => socket.destroy());
  await once(socket, "connect");
  const headers = ["Host: localhost", "Connection: Upgrade", "Upgrade: websocket", `Authorization: Bearer ${token}`];
  socket.write(`GET /ws HTTP/1.1\r\n${headers.join("\r\n")}\r\n\r\n`);
  return socket.on("error", () => {});
}

describe.each([
  ["a server", startServer],
  ["the plugin", startAsPlugin],
])("%s closes", (_, start) => {
  const holdUpgrades = (hold) => ({ authenticate: (_request, token) => token === "late" && hold() });

  test("though a client that was reconnecting gets in after the others were told to leave", async () => {
    const hold = gate();
    const host = await start(holdUpgrades(hold));
    const early = await greet(host);
    const arriving = openSocket({ ...host, token: "late" }).catch((error) => error);
    await hold.reached;

    const stopping = host.stop();
    expect(await early.closed).toBe(CLOSE_CODES.shutting_down);
    hold.open({ role: "owner" });
    expect((await arriving).message).toContain("503");
    await stopping;
  });

  test("though an upgrade is never answered", async () => {
    const hold = gate();
    const host = await start(holdUpgrades(hold));
    const socket = await askForUpgrade({ ...host, token: "late" });
    await hold.reached;
    await Promise.all([host.stop(), once(socket.resume(), "end")]);
    expect(socket.bytesRead).toBe(0);
  });
});

test("the plugin closes though Fastify itself has refused an upgrade, and left its socket open", async () => {
  const hold = gate();
  const host = await startAsPlugin({}, (app) => app.addHook("preClose", async () => hold()));
  const stopping = host.stop();
  await hold.reached;
  const [answer] = await once(await askForUpgrade(host), "data");
  expect(String(answer)).toMatch(/^HTTP\/1.1 503/);
  hold.open();
  await stopping;
});

test("the plugin's grace outlasts Fastify's pluginTimeout of ten seconds", async () => {
  const model = await scriptModel();
  const host = await startAsPlugin({ grace: "1m" });
  const session = await (await connectTo(host.url, host.token)).create();
  const hold = gate();
  model.reply(hold, say("Finished"));
  await session.prompt("Go");
  await hold.reached;

  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  const stopping = host.stop();
  expect((await http(`${host.url}/readyz`)).status).toBe(503);
  await vi.advanceTimersByTimeAsync(10_500);
  hold.open();
  await stopping;
  expect(lines(session)).toEqual(["user: Go", "assistant: Finished"]);
});

test.each(["SIGTERM", "SIGINT", "SIGHUP"])("a server that gets %s says so in its log", async (signal) => {
  const { code, stderr } = await (await spawnServer()).stop(signal);
  expect([code, JSON.parse(stderr).msg]).toEqual([0, `stopping, because the process got ${signal}`]);
});

describe("output that cannot be written stops nothing", () => {
  const NOISY = `pi.on("turn_start", () => {
    process.stdout.write("to stdout\\n");
    process.stderr.write("to stderr\\n");
    throw new Error("for the log");
  });`;

  test("in pipes whose reader has gone", async () => {
    installExtension(NOISY);
    await scriptModel();
    const host = await spawnServer();
    host.process.child.stdout.destroy();
    host.process.child.stderr.destroy();
    const session = await (await host.connect()).create();
    for (const text of ["One", "Two"]) await ask(session, text);
    expect(lines(session).at(-1)).toBe("assistant: echo: Two");
    expect((await host.stop()).code).toBe(0);
  });

  test.skipIf(process.platform !== "linux")("on a full disk", async () => {
    installExtension(NOISY);
    await scriptModel();
    const server = launch("sh", ["-c", 'exec "$@" 2>/dev/full', "sh", process.execPath, PIER, "serve", "--port", "0"]);
    const [link] = await server.printed(/http\S+#token=\S+(?=\n)/);
    const session = await (await connectTo(link)).create();
    await ask(session, "Go");
    expect(lines(session).at(-1)).toBe("assistant: echo: Go");
    server.child.kill("SIGTERM");
    expect((await server.ended).code).toBe(0);
  });
});
