import { existsSync } from "node:fs";
import { join } from "node:path";
import { ModelRuntime } from "@earendil-works/pi-coding-agent";
import cors from "@fastify/cors";
import helmet from "@fastify/helmet";
import rateLimit from "@fastify/rate-limit";
import staticFiles from "@fastify/static";
import swagger from "@fastify/swagger";
import websocket from "@fastify/websocket";
import Fastify from "fastify";
import { expect, onTestFinished, test } from "vitest";
import { createServer, pierPlugin } from "../../server/index.ts";
import { pier } from "../support/command.ts";
import { bearer, openRpc } from "../support/dialects.ts";
import { installExtension, put, putInPi, temporaryDirectory } from "../support/files.ts";
import { http } from "../support/http.ts";
import { connectTo, scriptModel, startServer, startSession } from "../support/pier.ts";
import { gate, startModel } from "../support/services/model.ts";
import { ask, lines, until } from "../support/views.ts";

test.each([true, false])("pi's own things reach the model, with discover %s", async (discover) => {
  const files = temporaryDirectory();
  putInPi("AGENTS.md", "FOUND-CONTEXT");
  putInPi("settings.json", { followUpMode: "all" });
  installExtension(`pi.registerCommand("found", { handler() {} });`);
  const { model, host, session } = await startSession({
    discover,
    tools: ["read"],
    systemPrompt: "OWN-PROMPT",
    appendSystemPrompt: "OWN-APPENDIX",
    contextFiles: [{ path: "rules.md", content: "OWN-CONTEXT" }],
    skills: [put(files, "tides/SKILL.md", "---\nname: tides\ndescription: OWN-SKILL\n---\nBody")],
    settings: { steeringMode: "all" },
    extensions: [
      put(files, "filed.js", `export default (pi) => pi.registerCommand("filed", { handler() {} });`),
      (pi) => pi.registerCommand("inline", { handler() {} }),
    ],
  });
  await ask(session, "Go");
  const { messages, tools } = model.requests[0].body;
  for (const part of ["PROMPT", "APPENDIX", "CONTEXT", "SKILL"]) expect(messages[0].content).toContain(`OWN-${part}`);
  expect(tools.map((tool) => tool.function.name)).toEqual(["read"]);

  const names = (await session.commands()).map(({ name }) => name);
  const { steeringMode, followUpMode } = await (await openRpc(host, `?session=${session.id}`)).ask("get_state");
  expect([steeringMode, ...names]).toEqual(expect.arrayContaining(["all", "filed", "inline", "skill:tides"]));
  expect([names.includes("found"), messages[0].content.includes("FOUND"), followUpMode === "all"]).toEqual(
    Array(3).fill(discover),
  );
  await expect(createServer({ skills: ["none"] })).rejects.toThrow(/no skill at/);
});

test("a ModelRuntime of the host's is used, and a server in memory writes nothing", async () => {
  const model = await startModel();
  onTestFinished(() => model.close());
  const modelRuntime = await ModelRuntime.create();
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const models = [
    { id: "own", name: "Own", input: ["text"], contextWindow: 99_000, maxTokens: 999, reasoning: false, cost },
  ];
  modelRuntime.registerProvider("host", { baseUrl: model.url, api: "openai-completions", apiKey: "x", models });
  const host = await startServer({ modelRuntime, inMemory: true, dataDir: undefined });
  const session = await (await host.connect()).create();
  await ask(session, "Go");
  expect([session.view.model.id, lines(session)[1]]).toEqual(["own", "assistant: echo: Go"]);
  expect(existsSync(join(process.env.HOME, ".pier"))).toBe(false);
});

test("the host's own users get their role and name, and lose them at its signal", async () => {
  const grants = {};
  const { host, session } = await startSession({
    authenticate: async ({ headers }, token) => grants[token ?? headers.cookie],
  });
  const signOut = new AbortController();
  grants.ann = { role: "driver", session: session.id, name: "Ann", signal: signOut.signal };
  grants["user=bo"] = { role: "viewer", session: session.id };
  grants.unscoped = { role: "viewer" };
  grants.unknown = { role: "admin" };

  const ann = await connectTo(host.url, "ann", { name: "The owner" });
  await ask(await ann.attach(session.id), "Go");
  await expect(ann.create()).rejects.toMatchObject({ code: "forbidden" });
  expect((await until(session, ({ items }) => items.length > 0)).items[0].by).toEqual({ name: "Ann", role: "driver" });
  const statusOf = async (headers) => (await http(`${host.url}/api/sessions/${session.id}`, { headers })).status;
  const attempts = [
    { cookie: "user=bo" },
    {},
    ...["stranger", "unscoped", "unknown"].map((token) => bearer({ token })),
  ];
  expect(await Promise.all(attempts.map(statusOf))).toEqual([200, 401, 401, 500, 500]);

  signOut.abort();
  await until(ann, ({ status }) => status === "closed");
  expect(await statusOf(bearer({ token: "ann" }))).toBe(401);
});

test("an open socket keeps no headers of its unsent reply, unless the host may want them", async () => {
  const app = Fastify();
  onTestFinished(() => app.close());
  await app.register(websocket);
  const replies = [];
  app.addHook("onRequest", async (request, { raw }) => {
    if (request.ws) replies.push(raw.setHeader("set-cookie", "a=b"));
  });
  const token = "the-token";
  await app.register(pierPlugin, { token, dataDir: temporaryDirectory(), workspaces: [temporaryDirectory()] });
  const url = await app.listen({ port: 0, host: "127.0.0.1" });
  await connectTo(url, token);
  expect(replies[0].getHeaderNames()).toEqual([]);

  const seen = [];
  app.websocketServer.on("headers", () => seen.push(replies[1].getHeader("set-cookie")));
  await connectTo(url, token);
  expect(seen).toEqual(["a=b"]);
});

test.each([false, true])(
  "as a plugin it keeps to its prefix, in a host that has the same plugins: %s",
  async (crowded) => {
    const model = await scriptModel();
    const app = Fastify();
    onTestFinished(() => app.close());
    if (crowded) {
      for (const plugin of [websocket, cors, helmet, rateLimit, swagger]) await app.register(plugin);
      await app.register(staticFiles, { root: temporaryDirectory(), prefix: "/files/" });
    }
    app.post("/own", async ({ body }) => ({ body }));
    const [token, dataDir] = ["the-token", temporaryDirectory()];
    await app.register(pierPlugin, { prefix: "/agent", token, dataDir, workspaces: [temporaryDirectory()] });
    const root = await app.listen({ port: 0, host: "127.0.0.1" });
    const url = `${root}/agent`;

    const own = await http(`${root}/own`, {
      method: "POST",
      headers: { host: "other.example", "content-type": "text/plain" },
      body: "{",
    });
    expect([own.body, "content-security-policy" in own.headers]).toEqual([{ body: "{" }, crowded]);
    expect((await http(url)).headers.location).toBe("/agent/");
    expect((await http(`${url}/`)).headers["content-security-policy"]).toContain("base-uri 'none'");
    expect((await http(`${url}/nothing`)).body.error.code).toBe("not_found");
    const { body: document } = await http(`${url}/openapi.json`, { headers: bearer({ token }) });
    expect([document.servers, Object.keys(document.paths).length]).toEqual([[{ url: "/agent" }], 22]);
    expect((await pier(["-p", "Go"], { env: { PIER_DATA_DIR: dataDir, PIER_TOKEN: token } })).stdout).toBe(
      "echo: Go\n",
    );

    const client = await connectTo(url, token);
    const hold = gate();
    model.reply(hold);
    await (await client.create()).prompt("Endless");
    await hold.reached;
    await app.close();
    await until(client, ({ status }) => status === "reconnecting");
    expect(
      (await (await (await startServer({ dataDir })).connect()).list()).sessions.map(({ running }) => running),
    ).toEqual([false, false]);
  },
);
