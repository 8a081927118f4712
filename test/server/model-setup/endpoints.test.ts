import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { describe, expect, test } from "vitest";
import { TESTING } from "../../../server/agent/model-setup/endpoint-test.ts";
import { startChat } from "../../support/chat.ts";
import { putInPi } from "../../support/files.ts";
import {
  askPi,
  keyless,
  lastKey,
  piJson,
  piPath,
  piText,
  signInWhen,
  startEndpoint,
} from "../../support/model-setup.ts";
import { scriptModel, startServer } from "../../support/pier.ts";
import { startCluster } from "../../support/services/cluster.ts";
import { HAS_SERVICES } from "../../support/services/databases.ts";
import { gate, usage } from "../../support/services/model.ts";
import { reservePort } from "../../support/services/ports.ts";
import { SOAKING } from "../../support/soak.ts";
import { ask, lines } from "../../support/views.ts";
import { shorten } from "../../support/workers.ts";

const M = [{ id: "m" }];

async function start(options) {
  const client = await (await startServer(options)).connect();
  const setup = client.modelSetup;
  /** Saves the first endpoint again, with these changes. */
  async function change(fields) {
    const [{ id, baseUrl, models, version }] = (await setup.read()).endpoints;
    await setup.saveEndpoint({ id, baseUrl, models, replaces: version, ...fields });
  }
  return { client, setup, change };
}

describe("testing an endpoint", () => {
  test("it finds the API under /v1, reads sizes and prices, skips nonsense, and writes nothing", async () => {
    const pricing = { prompt: "0.00000015", completion: "0.0000006" };
    const odd = [{ id: "c", context_length: "big", pricing: { prompt: "-1" } }, { id: 7 }, null, { id: "c" }];
    const { url } = await startEndpoint([{ id: "a", max_model_len: 8192 }, { id: "b", pricing }, ...odd]);
    const { setup } = await start();
    const models = [{ id: "a", contextWindow: 8192 }, { id: "b", inputPrice: 0.15, outputPrice: 0.6 }, { id: "c" }];
    for (const baseUrl of [` ${url}/ `, url.replace("/v1", ""), `${url}/chat/completions`]) {
      expect(await setup.testEndpoint({ baseUrl }), baseUrl).toEqual({ baseUrl: url, models });
    }
    expect(existsSync(piPath("models.json"))).toBe(false);
  });

  test("each failure has its own message, and none has the key", async () => {
    const [endpoint, elsewhere] = [await startEndpoint(), await startEndpoint()];
    const { setup } = await start();
    const failure = (fields) =>
      setup.testEndpoint({ baseUrl: endpoint.url, apiKey: "zebra7", ...fields }).then(
        () => "It worked",
        ({ message }) => (message.includes("zebra7") ? "It has the key" : message),
      );

    expect(await failure({ baseUrl: "localhost:1" })).toContain("must start with http");
    expect(await failure({ baseUrl: `${endpoint.url}?key=zebra7` })).toContain("A key has its own field");
    expect(await failure({ baseUrl: `http://127.0.0.1:${await reservePort()}` })).toContain("ECONNREFUSED");
    expect(await failure({ apiKey: "zebra7\nzebra7" })).toContain("line break");
    endpoint.list = (response) => response.end("<html>zebra7");
    expect(await failure()).toContain("not with a list of models");
    endpoint.list = (response) => response.end(" ".repeat(9 * 2 ** 20));
    expect(await failure()).toContain("too long");
    endpoint.list = (response) => response.writeHead(307, { location: `${elsewhere.url}/models` }).end();
    expect([await failure(), elsewhere.listings]).toEqual([expect.stringContaining("redirects"), []]);
    endpoint.key = "another";
    expect(await failure()).toContain("did not accept the key (401)");
    expect(await failure({ apiKey: null })).toContain("needs a key");
    Object.assign(endpoint, { key: undefined, list() {} });
    shorten({ limitMs: 50 }, TESTING);
    expect(await failure()).toContain("did not answer within");
  });
});

describe("saving an endpoint", () => {
  test("pi then has it, with its key and as its default, and a session in a worker follows each change", async () => {
    const [first, second] = [await startEndpoint(), await startEndpoint()];
    const { client, setup, change } = await start({ workers: true });
    const session = await client.create();
    await ask(session, "To the demo");

    const models = [
      { id: "other" },
      { id: "m", contextWindow: 90_000, inputPrice: 2, outputPrice: 10, reasoning: true },
    ];
    await setup.saveEndpoint({ id: "local", baseUrl: first.url, apiKey: "!a$b", models });
    await setup.setDefault("local/m");
    expect(await setup.read()).toMatchObject({
      defaultModel: "local/m",
      endpoints: [{ hasKey: true, models }],
      problems: [],
    });
    expect(piText("models.json")).not.toContain("apiKey");
    await askPi();
    expect([first.model.requests[0].body.model, lastKey(first.model)]).toEqual(["m", "!a$b"]);

    first.model.reply({ content: "Hi" }, usage(1000, 100));
    await ask(session, "Hello");
    expect(session.view).toMatchObject({
      model: { id: "m", contextWindow: 90_000 },
      usage: { cost: expect.closeTo(0.003, 6) },
    });

    await change({ baseUrl: second.url, apiKey: null, models: [{ id: "other" }, { id: "m", contextWindow: 70_000 }] });
    await ask(session, "Moved");
    expect([lastKey(second.model), piJson("auth.json")]).toEqual(["none", {}]);
    expect(session.view.model).toMatchObject({ contextWindow: 70_000, unpriced: true });

    const sound = piText("models.json");
    putInPi("models.json", "{ half written");
    await ask(session, "Broken");
    expect(lines(session).slice(-3)).toEqual(["assistant: echo: Moved", "user: Broken", "assistant: echo: Broken"]);
    putInPi("models.json", sound);

    await change({ models: [{ id: "other" }] });
    await ask(session, "Removed");
    expect([lines(session).at(-3), second.model.requests.at(-1).body.model]).toEqual([
      "notice: model_changed",
      "other",
    ]);
    await setup.removeEndpoint("local");
    expect(piJson("models.json")).toEqual({ providers: {} });
  });

  test("a loaded chat conversation, whose calls go through a worker, can choose it too", async () => {
    const { url, model } = await startEndpoint();
    const { client, tell } = await startChat({}, { workers: true });
    const session = await tell("Pier, hello");
    await client.modelSetup.saveEndpoint({ id: "local", baseUrl: url, models: M });
    await session.setModel("local/m");
    await tell("Pier, again");
    expect(model.requests).toHaveLength(1);
  });

  test("a saved key is kept, used for a test, and never sent to another server", async () => {
    const [endpoint, other] = [await startEndpoint(), await startEndpoint()];
    const { setup, change } = await start();
    endpoint.key = "$zebra7";
    await setup.saveEndpoint({ id: "local", baseUrl: endpoint.url, apiKey: endpoint.key, models: M });
    await change({ models: [{ id: "n" }] });
    expect((await setup.testEndpoint({ id: "local", baseUrl: endpoint.url })).models).toEqual(M);
    await expect(setup.testEndpoint({ id: "local", baseUrl: other.url })).rejects.toThrow("enter the key again");
    await expect(change({ baseUrl: other.url })).rejects.toThrow("enter the key again");
    expect(other.listings).toEqual([]);
    await setup.removeEndpoint("local");
    expect(piJson("auth.json")).toEqual({});
  });

  test("headers in the file, which may hold a key, are not taken to another server", async () => {
    const headers = { "x-api-key": "zebra7" };
    const { change } = await start();
    for (const fields of [{ headers }, { models: [{ id: "m", headers }] }, { modelOverrides: { m: { headers } } }]) {
      putInPi("models.json", { providers: { office: { ...keyless("http://127.0.0.1:1/v1"), ...fields } } });
      await expect(change({ baseUrl: "http://127.0.0.1:2/v1", apiKey: "new" })).rejects.toThrow("has headers");
      await change({ baseUrl: "http://127.0.0.1:1/v2" });
    }
  });

  test.each(["m", "renamed"])(
    "a run that is under way does not take the new key to the old address: %s",
    async (id) => {
      const [old, moved] = [await startEndpoint(), await startEndpoint()];
      const { client, setup, change } = await start();
      await setup.saveEndpoint({ id: "local", baseUrl: old.url, apiKey: "old", models: M });
      const session = await client.create();
      const held = gate();
      old.model.reply(held, { content: "First" });
      await session.prompt("Hello");
      await held.reached;
      await session.steer("Go on");
      await change({ baseUrl: moved.url, apiKey: "new", models: [{ id }] });
      held.open();
      await expect.poll(() => lines(session).at(-1)).toBe("assistant: echo: Go on");
      expect([lastKey(old.model), lastKey(moved.model)]).toEqual(["old", "new"]);
    },
  );

  test.each(["m", "renamed"])("a choice of model that is refused does not hide a change: %s", async (id) => {
    const [old, moved] = [await startEndpoint(), await startEndpoint()];
    const { client, setup, change } = await start();
    await setup.saveEndpoint({ id: "local", baseUrl: old.url, apiKey: "old", models: M });
    const session = await client.create();
    await ask(session, "Hello");
    await change({ baseUrl: moved.url, apiKey: "new", models: [{ id }] });
    await expect(session.setModel("mistyped")).rejects.toMatchObject({ code: "unknown_model" });
    await ask(session, "Again");
    expect([lastKey(old.model), lastKey(moved.model)]).toEqual(["old", "new"]);
  });

  test("what the form has no field for stays, and no secret in the file is shown", async () => {
    const entry = (size, input) => `{
  "providers": {
    // Through the office's gateway.
    "office": {
      "baseUrl": "http://me:zebra7@127.0.0.1:1/v1",
      "api": "openai-completions",
      "apiKey": "zebra7",
      "headers": { "x-team": "zebra7" },
      "models": [
        { "id": "m", "name": "Mine", "contextWindow": ${size}, "cost": { "input": ${input}, "output": 2, "cacheRead": 0.1, "cacheWrite": ${input} } }, // Fast.
        { "type": "image", "id": "pictures", "api": "openrouter-images" },
      ],
    },
    "groq": { "baseUrl": "http://127.0.0.1:1", "api": "openai-completions" },
  },
}`;
    putInPi("models.json", entry(1000, 1));
    const { setup, change } = await start();
    const view = await setup.read();
    expect(view.endpoints).toMatchObject([{ id: "office", baseUrl: "http://127.0.0.1:1/v1", hasKey: true, models: M }]);
    expect(JSON.stringify(view)).not.toContain("zebra7");
    await change({ models: [{ id: "m", contextWindow: 2000, inputPrice: 3, outputPrice: 2 }] });
    expect(piText("models.json")).toBe(entry(2000, 3));
  });

  test("a name that is taken or odd, a repeated model and a stale form are refused, and change nothing", async () => {
    putInPi("auth.json", { "of-a-project": { type: "api_key", key: "made-up" } });
    const { setup, change } = await start();
    const save = (fields) =>
      setup.saveEndpoint({ id: "local", baseUrl: "http://127.0.0.1:1/v1", models: M, ...fields });
    await save();
    const [{ version }] = (await setup.read()).endpoints;
    await change({ models: [{ id: "from-another-tab" }] });
    const before = [piText("models.json"), piText("auth.json")];

    for (const id of ["local", "OpenAI", "demo", "of-a-project", "constructor"])
      await expect(save({ id })).rejects.toThrow("is taken");
    for (const id of ["a/b", "__proto__"]) await expect(save({ id })).rejects.toThrow("cannot be named");
    await expect(save({ id: "new", models: [...M, ...M] })).rejects.toThrow("listed twice");
    await expect(save({ id: "new", models: [] })).rejects.toMatchObject({ code: "invalid_request" });
    await expect(save({ replaces: version })).rejects.toThrow("has been changed");
    await expect(setup.removeEndpoint("of-a-project")).rejects.toMatchObject({ code: "not_found" });
    expect([piText("models.json"), piText("auth.json")]).toEqual(before);
  });
});

describe("the default model", () => {
  test("it joins enabledModels, must be available, and can be left to pi again", async () => {
    const provider = { ...keyless("http://127.0.0.1:1"), apiKey: "k", models: [{ id: "a" }, { id: "b" }] };
    putInPi("models.json", { providers: { p: provider } });
    putInPi("settings.json", { theme: "dark", enabledModels: ["p/a"] });
    const { client, setup } = await start();
    await expect(setup.setDefault("p/missing")).rejects.toMatchObject({ code: "unknown_model" });
    await setup.setDefault("p/b");
    expect((await client.create()).view.model.id).toBe("b");
    await setup.setDefault(null);
    expect(piJson("settings.json")).toEqual({ theme: "dark", enabledModels: ["p/a", "p/b"] });
  });

  test("the endpoint in the environment wins, which is said, and cannot be saved for pi", async () => {
    await scriptModel();
    const { setup } = await start();
    expect((await setup.read()).defaultIgnored).toContain("OPENAI_COMPATIBLE_MODEL");
    await expect(setup.setDefault("scripted")).rejects.toThrow("exists only in Pier");
  });
});

test.skipIf(!HAS_SERVICES || !SOAKING)(
  "in a cluster, a sign-in stays on its node, and shared files reach all",
  async () => {
    const { nodes } = await startCluster({ size: 2 });
    const [near, far] = await Promise.all(nodes.map((node) => node.connect()));
    expect((await near.modelSetup.read()).machine).toBe(hostname());
    await near.modelSetup.signIn("groq", "api_key");
    const { id, question } = await signInWhen(near, (signIn) => signIn.question);
    await expect(far.modelSetup.answer(id, question.id, "made-up")).rejects.toThrow("on another node");
    await near.modelSetup.saveEndpoint({ id: "local", baseUrl: "http://127.0.0.1:1", models: M });
    expect((await far.create({ model: "local/m" })).view.model.provider).toBe("local");
  },
);
