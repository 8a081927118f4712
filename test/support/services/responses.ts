/** A loopback model that speaks OpenAI's Responses. */

import { halves, startBlockModel } from "./block-model.ts";

export const startResponses = () => startBlockModel(eventsOf);

const deltasOf = (type, value) => halves(value).map((delta) => ({ type: `response.${type}.delta`, delta }));

/** Each gives the item as it opens, the events that fill it, and the fields that it has gained at its end. */
const FORMATS = {
  thinking: ({ text, signature }, place) => ({
    opening: { type: "reasoning", id: `rs_${place}`, summary: [] },
    events: [
      { type: "response.reasoning_summary_part.added", summary_index: 0, part: { type: "summary_text", text: "" } },
      ...deltasOf("reasoning_summary_text", text),
    ],
    gained: { summary: [{ type: "summary_text", text }], encrypted_content: signature },
  }),
  hiddenThinking: ({ signature }, place) => ({
    opening: { type: "reasoning", id: `rs_${place}`, summary: [] },
    events: [],
    gained: { encrypted_content: signature },
  }),
  text: ({ text }, place) => ({
    opening: { type: "message", id: `msg_${place}`, role: "assistant", status: "in_progress", content: [] },
    events: [
      { type: "response.content_part.added", content_index: 0, part: { type: "output_text", text: "" } },
      ...deltasOf("output_text", text),
    ],
    gained: { status: "completed", content: [{ type: "output_text", text, annotations: [] }] },
  }),
  toolCall: ({ id, name, json }, place) => ({
    opening: { type: "function_call", id: `fc_${place}`, call_id: `call_${id}`, name, arguments: "" },
    events: deltasOf("function_call_arguments", json),
    gained: { status: "completed", arguments: json },
  }),
};

function* eventsOf(blocks, { model }, number) {
  const response = { id: `resp_${number}`, object: "response", model, status: "in_progress", output: [] };
  yield { type: "response.created", response };
  const output = [];
  for (const [index, block] of blocks.entries()) {
    const { opening, events, gained } = FORMATS[block.type](block, `${number}_${index}`);
    yield { type: "response.output_item.added", output_index: index, item: opening };
    for (const event of events) yield { ...event, output_index: index, item_id: opening.id };
    output.push({ ...opening, ...gained });
    yield { type: "response.output_item.done", output_index: index, item: output.at(-1) };
  }
  const usage = { input_tokens: 10, output_tokens: 5, total_tokens: 15 };
  yield { type: "response.completed", response: { ...response, status: "completed", output, usage } };
}
