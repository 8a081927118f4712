/** A provider refuses thinking whose signature has changed, so Pier's store must hand back exactly what pi's file does. */

import { expect, test } from "vitest";
import { put } from "../support/files.ts";
import { startAnthropic } from "../support/services/anthropic.ts";
import { hiddenThinking, text, thinking, toolCall } from "../support/services/block-model.ts";
import { startResponses } from "../support/services/responses.ts";
import { comparableRequest, makeHome, startPi, startPier } from "./sides.ts";

/** The long one is stored in chunks. */
const SIGNATURES = ["c2lnbmVk+/==", "aGlkZGVu+/==", `${"bG9uZw+/".repeat(40_000)}==`];
/** The signature covers the text, so its spaces and odd characters must last too. */
const THOUGHT = " Let me look.\r\n\u2028\0😀 ";

async function setUp() {
  const home = makeHome();
  const models = { "anthropic-messages": await startAnthropic(), "openai-responses": await startResponses() };
  const providers = {};
  for (const [api, model] of Object.entries(models)) {
    providers[api] = { api, baseUrl: model.url, apiKey: "made-up", models: [{ id: "thinker", reasoning: true }] };
    const read = toolCall("read", "read", { path: "notes.txt" });
    model.reply(thinking(THOUGHT, SIGNATURES[0]), hiddenThinking(SIGNATURES[1]), text("Reading."), read);
    model.reply(thinking("They are notes.", SIGNATURES[2]), text("Notes."));
  }
  put(home.agentDir, "models.json", { providers });
  return { home, models };
}

/** Has a session with each model, restarts, and continues each. Returns each model's requests. */
async function converse(start, { home, models }) {
  const before = await start(home);
  const sessions = [];
  for (const provider of Object.keys(models)) {
    await before.rpc.ask("new_session");
    await before.rpc.ask("set_model", { provider, modelId: "thinker" });
    await before.rpc.run("What is in the notes?");
    const { sessionFile, sessionId } = await before.rpc.ask("get_state");
    sessions.push(sessionFile ?? sessionId);
  }
  await before.stop();

  const after = await start(home);
  for (const sessionPath of sessions) {
    await after.rpc.ask("switch_session", { sessionPath });
    await after.rpc.run("Go on");
  }
  await after.stop();
  return Object.values(models).map(({ requests }) => requests.map((request) => comparableRequest(request, home)));
}

test("after a restart, Anthropic's and OpenAI's models get their signed thinking back as they do from pi", async () => {
  const setUps = [await setUp(), await setUp()];
  const [pi, pier] = await Promise.all([converse(startPi, setUps[0]), converse(startPier, setUps[1])]);

  const [messages, responses] = pi;
  expect([messages.length, responses.length]).toEqual([3, 3]);
  const blocks = messages[2].body.messages.flatMap(({ content }) => content);
  expect(blocks.filter(({ type }) => /thinking/.test(type))).toEqual([
    { type: "thinking", thinking: THOUGHT, signature: SIGNATURES[0] },
    { type: "redacted_thinking", data: SIGNATURES[1] },
    { type: "thinking", thinking: "They are notes.", signature: SIGNATURES[2] },
  ]);
  const reasoning = responses[2].body.input.filter(({ type }) => type === "reasoning");
  expect(reasoning.map((item) => item.encrypted_content)).toEqual(SIGNATURES);
  for (const requests of pi) expect(JSON.stringify(requests[2].body)).toContain("Some notes");

  expect(pier).toEqual(pi);
});
