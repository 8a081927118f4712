/**
 * Both ends of a model call that crosses a port.
 *
 * Each of pi's events holds the whole reply so far. Sending that would make a reply cost the square of its length, so
 * an event crosses with only the block that it opens or closes, and the reply is rebuilt on the other side.
 */

import {
  type Api,
  type AssistantMessage,
  type AssistantMessageEvent,
  createAssistantMessageEventStream,
  createProvider,
  fauxAssistantMessage,
  type Model,
  type Provider,
  type ProviderStreams,
  type SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import type { ModelRelay } from "../../common/port/model-relay.ts";
import type { ModelCall } from "../../common/port/to-agent.ts";
import { toJson } from "../transcript/json.ts";

/** The options that a caller may choose. The rest, such as the key and the headers, belong to the side that calls. */
const OPTIONS = [
  "reasoning",
  "thinkingBudgets",
  "maxTokens",
  "temperature",
  "toolChoice",
  "sessionId",
  "cacheRetention",
  "transport",
  "timeoutMs",
  "maxRetries",
  "maxRetryDelayMs",
] as const;

type Block = AssistantMessage["content"][number];
type WithoutPartial<Event = AssistantMessageEvent> = Event extends unknown ? Omit<Event, "partial"> : never;
type SlimEvent = WithoutPartial & { block?: Block };

/** A provider for each that the relay has, which sends every call through the relay. */
export async function relayedProviders(relay: ModelRelay): Promise<Provider[]> {
  const byProvider = Map.groupBy(await relay.models(), ({ model }) => model.provider);
  return [...byProvider].map(([id, listed]) => {
    const needsExtensions = listed.some((one) => one.needsExtensions);
    const stream = relayedStream(relay, needsExtensions);
    return createProvider({
      id,
      auth: { apiKey: { name: "Held elsewhere", resolve: async () => ({ auth: {} }) } },
      models: listed.map(({ json }) => JSON.parse(json) as Model<Api>),
      api: { stream, streamSimple: stream },
    });
  });
}

/** Makes the call, and gives the events of its reply as JSON. */
export async function* callModel(runtime: ModelRuntime, call: ModelCall, signal: AbortSignal): AsyncGenerator<string> {
  const model = runtime.getModel(call.provider, call.model);
  if (!model) throw new PierError("unknown_model", `${call.provider}/${call.model} is no longer available.`);
  const options = { ...allowed(JSON.parse(call.options)), signal };
  for await (const event of runtime.streamSimple(model, JSON.parse(call.context), options)) yield toJson(slim(event));
}

function relayedStream(relay: ModelRelay, needsExtensions: boolean): ProviderStreams["streamSimple"] {
  return ({ api, provider, id: model }, context, options = {}) => {
    const stream = createAssistantMessageEventStream();
    const partial: AssistantMessage = { ...fauxAssistantMessage([]), api, provider, model };
    const { signal } = options;
    const call = { provider, model, context: toJson(context), options: toJson(allowed(options)) };
    const onEvent = (json: string): void => stream.push(rebuild(JSON.parse(json), partial));

    relay.call(call, { needsExtensions, signal, onEvent }).catch((error: unknown) => {
      const reason = signal?.aborted ? "aborted" : "error";
      stream.push({ type: "error", reason, error: { ...partial, stopReason: reason, errorMessage: messageOf(error) } });
    });
    return stream;
  };
}

function allowed(options: SimpleStreamOptions): SimpleStreamOptions {
  return Object.fromEntries(OPTIONS.map((name) => [name, options[name]]));
}

function slim(event: AssistantMessageEvent): SlimEvent {
  if (!("partial" in event)) return event;
  const { partial, ...rest } = event;
  if (!("contentIndex" in rest) || "delta" in rest) return rest;
  const block = partial.content[rest.contentIndex];
  // The block may be ahead of its event. The deltas that follow bring that text again.
  if (rest.type === "text_start") return { ...rest, block: { type: "text", text: "" } };
  if (rest.type === "thinking_start") return { ...rest, block: { type: "thinking", thinking: "" } };
  return { ...rest, block };
}

function rebuild({ block, ...event }: SlimEvent, partial: AssistantMessage): AssistantMessageEvent {
  if (event.type === "done" || event.type === "error") return event;
  if (event.type === "start") return { ...event, partial };

  if (block) partial.content[event.contentIndex] = block;
  const current = partial.content[event.contentIndex];
  if (event.type === "text_delta" && current?.type === "text") current.text += event.delta;
  if (event.type === "thinking_delta" && current?.type === "thinking") current.thinking += event.delta;
  return { ...event, partial };
}
