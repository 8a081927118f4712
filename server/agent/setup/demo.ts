/** A scripted model, so that Pier can be tried with no key. It drives pi's real loop and a real tool. */

import { randomUUID } from "node:crypto";
import {
  type AssistantMessage,
  createFauxCore,
  createProvider,
  fauxAssistantMessage,
  fauxText,
  fauxToolCall,
  getCurrentTools,
  type Provider,
  type ProviderStreams,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import { outputOf } from "../transcript/items.ts";

export const DEMO = "demo";

const OPTIONS = {
  api: DEMO,
  provider: DEMO,
  models: [{ id: DEMO, name: "Demo (scripted)" }],
  // Slow enough to watch it stream.
  tokensPerSecond: 120,
};

const INTRODUCTION = "I am Pier's **demo** model. My replies are scripted, and I cannot read what you ask.";

const REAL_MODELS = `To talk to a real model, the server's owner can do one of these:

- In the browser app, choose **Set up a model**, and then sign in, paste a key or add a local endpoint.
- Sign in to pi: run \`pi\` and type \`/login\`.
- Start Pier with a provider's key, such as \`ANTHROPIC_API_KEY\`, or with \`OPENAI_COMPATIBLE_BASE_URL\` and \`OPENAI_COMPATIBLE_MODEL\`.`;

export function demoProvider(): Provider {
  // A faux core shares one script among all its callers, so each request gets its own core.
  const stream: ProviderStreams["streamSimple"] = (model, context, options) => {
    const core = createFauxCore(OPTIONS);
    core.setResponses([reply(context)]);
    return core.streamSimple(model, context, options);
  };
  return createProvider({
    id: DEMO,
    auth: { apiKey: { name: "No key", resolve: async () => ({ auth: {} }) } },
    models: createFauxCore(OPTIONS).models,
    api: { stream, streamSimple: stream },
  });
}

function reply({ messages }: TranscriptContext): AssistantMessage {
  const last = messages.findLast((message) => message.role !== "system");
  if (last?.role === "toolResult") {
    const lines = outputOf(last).trimEnd().split("\n").length;
    const outcome = last.isError ? "failed" : `returned ${lines} ${lines === 1 ? "line" : "lines"}`;
    const report = `The agent around me is real: its \`${last.toolName}\` tool ${outcome}.`;
    // The introduction goes in the last reply, since the browser app collapses text that comes with a tool call.
    return fauxAssistantMessage(`${INTRODUCTION} ${report}\n\n${REAL_MODELS}`);
  }

  if (!getCurrentTools(messages).some((tool) => tool.name === "ls")) {
    return fauxAssistantMessage(`${INTRODUCTION}\n\n${REAL_MODELS}`);
  }
  const text = fauxText("My scripted first step is to list this directory.");
  const call = fauxToolCall("ls", { path: "." }, { id: randomUUID() });
  return fauxAssistantMessage([text, call], { stopReason: "toolUse" });
}
