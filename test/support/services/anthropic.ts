/** A loopback model that speaks Anthropic's messages. */

import { halves, startBlockModel } from "./block-model.ts";

export const startAnthropic = () => startBlockModel(eventsOf);

const deltasOf = (type, field, value) => halves(value).map((half) => ({ type, [field]: half }));

const FORMATS = {
  thinking: ({ text, signature }) => ({
    opening: { type: "thinking", thinking: "", signature: "" },
    deltas: [...deltasOf("thinking_delta", "thinking", text), { type: "signature_delta", signature }],
  }),
  hiddenThinking: ({ signature }) => ({ opening: { type: "redacted_thinking", data: signature }, deltas: [] }),
  text: ({ text }) => ({ opening: { type: "text", text: "" }, deltas: deltasOf("text_delta", "text", text) }),
  toolCall: ({ id, name, json }) => ({
    opening: { type: "tool_use", id: `toolu_${id}`, name, input: {} },
    deltas: deltasOf("input_json_delta", "partial_json", json),
  }),
};

function* eventsOf(blocks, { model }, number) {
  const usage = { input_tokens: 10, output_tokens: 5 };
  const message = { id: `msg_${number}`, type: "message", role: "assistant", model, content: [], usage };
  yield { type: "message_start", message };
  for (const [index, block] of blocks.entries()) {
    const { opening, deltas } = FORMATS[block.type](block);
    yield { type: "content_block_start", index, content_block: opening };
    for (const delta of deltas) yield { type: "content_block_delta", index, delta };
    yield { type: "content_block_stop", index };
  }
  const reason = blocks.some(({ type }) => type === "toolCall") ? "tool_use" : "end_turn";
  yield { type: "message_delta", delta: { stop_reason: reason }, usage };
  yield { type: "message_stop" };
}
