import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { put, putInPi } from "../../../support/files.ts";
import { scriptModel, startServer, startSession } from "../../../support/pier.ts";
import { startModel } from "../../../support/services/model.ts";
import { ask, lines } from "../../../support/views.ts";

/** A provider in the user's models.json, with a plain model and one that thinks. */
async function addModelsJson() {
  const model = await startModel();
  onTestFinished(() => model.close());
  const models = [{ id: "plain" }, { id: "deep", reasoning: true }];
  putInPi("models.json", {
    providers: { mine: { baseUrl: model.url, api: "openai-completions", apiKey: "k", models } },
  });
  return model;
}

test("with no model set up, the demo says what it is and runs a real tool", async () => {
  const host = await startServer();
  put(host.workspace, "only-here.txt", "");
  const client = await host.connect();
  const sessions = [await client.create(), await client.create()];
  await Promise.all(sessions.map((session) => ask(session, "Hello")));

  for (const session of sessions) {
    expect(session.view.model.provider).toBe("demo");
    expect(lines(session)).toEqual([
      "user: Hello",
      expect.stringContaining("scripted"),
      "tool: only-here.txt",
      expect.stringContaining("OPENAI_COMPATIBLE_BASE_URL"),
    ]);
  }
});

test("a demo session moves to a real model once there is one, and says so", async () => {
  const host = await startServer();
  const session = await (await host.connect()).create();
  await scriptModel();
  await host.restart();
  await ask(session, "Hello");
  expect(lines(session)).toEqual(["notice: model_changed", "user: Hello", "assistant: echo: Hello"]);
});

describe("pi's own models", () => {
  test("the default comes from pi's settings, and the demo is not offered", async () => {
    await addModelsJson();
    putInPi("settings.json", { defaultProvider: "mine", defaultModel: "deep", defaultThinkingLevel: "low" });
    const client = await (await startServer()).connect();
    expect((await client.models()).map(({ id }) => id)).toEqual(["plain", "deep"]);
    expect((await client.create()).view).toMatchObject({ model: { id: "deep" }, thinkingLevel: "low" });
  });

  test("enabledModels picks the first model and marks the rest, which can still be chosen, by a pattern too", async () => {
    await addModelsJson();
    putInPi("settings.json", { enabledModels: ["mine/de*"] });
    const client = await (await startServer()).connect();
    const session = await client.create();
    expect(session.view).toMatchObject({ model: { id: "deep" }, thinkingLevel: "medium" });
    const listed = (await client.models()).map(({ id, outOfScope }) => [id, outOfScope]);
    expect(listed).toEqual([
      ["deep", undefined],
      ["plain", true],
    ]);

    await session.setModel("lai");
    expect(session.view.model.id).toBe("plain");
    await session.setModel("mine/deep:high");
    expect(session.view).toMatchObject({ model: { id: "deep" }, thinkingLevel: "high" });
    await expect(session.setModel("mine/none")).rejects.toMatchObject({ code: "unknown_model" });
  });

  test("listing models lets pi refresh its catalogues", async () => {
    await addModelsJson();
    const client = await (await startServer({ workers: false })).connect();
    const refresh = vi.spyOn(ModelRuntime.prototype, "refresh");
    onTestFinished(() => refresh.mockRestore());
    await client.models();
    // pi then decides by PI_OFFLINE, which keeps this test off the network.
    expect(refresh.mock.calls.filter(([options]) => options?.allowNetwork === undefined)).toHaveLength(1);
  });

  test.each([
    ["once, since they would fetch the same", () => {}, 1],
    [
      "each, if an extension adds a provider",
      (pi) => pi.registerProvider("extra", { baseUrl: "http://127.0.0.1:1" }),
      2,
    ],
  ])("two agents refresh pi's catalogues %s", async (_, extension, times) => {
    const { client, session } = await startSession({ workers: false, extensions: [extension] });
    const refresh = vi.spyOn(ModelRuntime.prototype, "refresh");
    onTestFinished(() => refresh.mockRestore());
    await ask(session, "Go");
    await ask(await client.create(), "Go");
    expect(refresh.mock.calls.filter(([options]) => options?.allowNetwork === undefined)).toHaveLength(times);
  });

  test("an agent refreshes pi's catalogues if the last one's refresh failed", async () => {
    const { client, session } = await startSession({ workers: false });
    const { refresh } = ModelRuntime.prototype;
    const fetches = vi.fn(async () => ({ aborted: false, errors: new Map([["groq", new Error("No network")]]) }));
    vi.spyOn(ModelRuntime.prototype, "refresh").mockImplementation(function (options) {
      return options?.allowNetwork === undefined ? fetches() : refresh.call(this, options);
    });
    await ask(session, "Go");
    await ask(await client.create(), "Go");
    expect(fetches).toHaveBeenCalledTimes(2);
  });

  test("a session keeps its models, and can change between them, while models.json is half saved", async () => {
    await addModelsJson();
    const session = await (await (await startServer()).connect()).create({ model: "plain" });
    await ask(session, "One");
    putInPi("models.json", "{ half saved");
    await session.setModel("deep");
    await ask(session, "Two");
    expect([session.view.model.id, lines(session).at(-1)]).toEqual(["deep", "assistant: echo: Two"]);
  });

  test("a login in auth.json counts", async () => {
    putInPi("auth.json", { anthropic: { type: "api_key", key: "made-up" } });
    const client = await (await startServer()).connect();
    expect((await client.create()).view.model.provider).toBe("anthropic");
  });

  test("the model and thinking level belong to one session, outlast a restart, and leave pi's settings alone", async () => {
    const model = await addModelsJson();
    const settings = putInPi("settings.json", '{ "defaultProvider": "mine", "defaultModel": "plain" }');
    const host = await startServer();
    const client = await host.connect();
    const session = await client.create();
    await session.setModel(" MINE/Deep ");
    await session.setThinkingLevel("high");
    expect(session.view).toMatchObject({ model: { id: "deep" }, thinkingLevel: "high" });

    await host.restart();
    await ask(session, "Go");
    expect(model.requests[0].body).toMatchObject({ model: "deep", reasoning_effort: "high" });
    expect((await client.create()).view.model.id).toBe("plain");
    expect(readFileSync(settings, "utf8")).toBe('{ "defaultProvider": "mine", "defaultModel": "plain" }');
  });
});

describe("an OpenAI-compatible endpoint", () => {
  async function headersSent(variables) {
    Object.assign(process.env, variables);
    const { model, session } = await startSession();
    await ask(session, "Go");
    const { authorization, "api-key": apiKey } = model.requests[0].headers;
    return { authorization, apiKey };
  }

  test("is the default, even beside pi's own", async () => {
    await addModelsJson();
    putInPi("settings.json", { defaultProvider: "mine", defaultModel: "plain" });
    expect((await startSession()).session.view.model.id).toBe("scripted");
  });

  test("gets its key as a bearer token, or as api-key alone, or gets none", async () => {
    expect(await headersSent({ OPENAI_COMPATIBLE_API_KEY: "" })).toEqual({});
    expect(await headersSent({ OPENAI_COMPATIBLE_API_KEY: "k1\r\n" })).toEqual({ authorization: "Bearer k1" });
    expect(await headersSent({ OPENAI_COMPATIBLE_AUTH_HEADER: "API-Key" })).toEqual({ apiKey: "k1" });
  });

  test("gets a key with ! or $ exactly as it is", async () => {
    const marker = join(process.env.HOME, "ran");
    for (const key of [`!touch ${marker}`, "a$HOME"]) {
      expect(await headersSent({ OPENAI_COMPATIBLE_API_KEY: key })).toEqual({ authorization: `Bearer ${key}` });
    }
    expect(existsSync(marker)).toBe(false);
  });

  test.each([
    ["/", ""],
    ["/chat/completions", ""],
    ["/chat/completions?api-version=2024", "?api-version=2024"],
  ])("may have %s at the end of its URL", async (ending, query) => {
    const model = await scriptModel();
    process.env.OPENAI_COMPATIBLE_BASE_URL += ending;
    await ask(await (await (await startServer()).connect()).create(), "Go");
    expect(model.requests[0].url).toBe(`/v1/chat/completions${query}`);
  });
});
