import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { put } from "../../support/files.ts";
import { startServer } from "../../support/pier.ts";
import { isInHistory, RELEASES } from "../../support/release/releases.ts";
import { call, say, startModel } from "../../support/services/model.ts";
import { ask, lines } from "../../support/views.ts";

test.each(RELEASES.filter(isInHistory))(
  "a host passes tools and a ModelRuntime from the pi of $version",
  async ({ root }) => {
    const sdk = pathToFileURL(join(root, "node_modules/@earendil-works/pi-coding-agent/dist/index.js"));
    const { ModelRuntime, createReadToolDefinition } = await import(sdk.href);
    const model = await startModel();
    onTestFinished(() => model.close());
    const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
    const models = [{ id: "own", name: "Own", input: ["text"], contextWindow: 99_000, maxTokens: 999, cost }];
    const modelRuntime = await ModelRuntime.create();
    modelRuntime.registerProvider("host", { baseUrl: model.url, api: "openai-completions", apiKey: "x", models });
    const customTools = [{ ...createReadToolDefinition(process.env.HOME), name: "older_read" }];

    const client = await (await startServer({ modelRuntime, customTools })).connect();
    expect((await client.models()).map(({ id }) => id)).toEqual(["own"]);
    const session = await client.create();
    model.reply(call("older_read", { path: put(process.env.HOME, "note", "Noted") }));
    model.reply(say("Done"));
    await session.setModel("own");
    await ask(session, "Go");
    await session.reload();
    await ask(session, "Again");
    expect(lines(session).slice(-4)).toEqual([
      "tool: Noted",
      "assistant: Done",
      "user: Again",
      "assistant: echo: Again",
    ]);
  },
);
