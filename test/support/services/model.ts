/** A loopback server that speaks OpenAI's chat completions and plays scripted replies. */

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/**
 * A reply is a list of steps. Each is a delta, or a function that is awaited with the response. Deltas that follow
 * one another go out in a single write, as a burst.
 */
export const say = (...pieces) => pieces.map((content) => ({ content }));
export const think = (...pieces) => pieces.map((piece) => ({ reasoning_content: piece }));

let calls = 0;

/** A tool call whose arguments arrive in `pieces` deltas. */
export function call(name, args, pieces = 1) {
  const text = JSON.stringify(args);
  const size = Math.ceil(text.length / pieces);
  const index = ++calls;
  return Array.from({ length: pieces }, (_, piece) => {
    const part = { arguments: text.slice(piece * size, (piece + 1) * size) };
    const opening = { id: `call_${index}`, type: "function", function: { name, ...part } };
    return { tool_calls: [{ index, ...(piece === 0 ? opening : { function: part }) }] };
  });
}

export const bash = (command) => call("bash", { command });

export const fail = (status, message) => (response) => {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
};

export const cut = (response) => void response.socket.end();

/** Sets the token counts that the reply reports. */
export const usage = (input, output) => ({ usage: { prompt_tokens: input, completion_tokens: output } });

/** A step at which the reply waits until `open` is called. `reached` resolves when it gets there. */
export function gate() {
  const reached = Promise.withResolvers();
  const opened = Promise.withResolvers();
  const step = () => {
    reached.resolve();
    return opened.promise;
  };
  return Object.assign(step, { reached: reached.promise, open: opened.resolve });
}

export function textOfMessage({ content }) {
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
}

export async function startModel() {
  const scripts = [];
  const model = {
    /** The headers and body of each request. */
    requests: [],
    /** Queues one reply. */
    reply: (...steps) => void scripts.push(steps),
    /** The reply when none is queued. */
    otherwise: (body) => say(`echo: ${textOfMessage(body.messages.at(-1))}`),
    /** What the model was shown in its last request, without the system prompt. */
    get context() {
      return model.requests.at(-1).body.messages.filter(({ role }) => role !== "system" && role !== "developer");
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };

  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body) return;
    model.requests.push({ url: request.url, headers: request.headers, body });
    await play((scripts.shift() ?? model.otherwise(body)).flat(Number.POSITIVE_INFINITY), response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  model.url = `http://127.0.0.1:${server.address().port}/v1`;
  return model;
}

async function play(steps, response) {
  let burst = "";
  const add = (chunk) => {
    burst += `data: ${JSON.stringify({ id: "reply", object: "chat.completion.chunk", ...chunk })}\n\n`;
  };
  const flush = async () => {
    if (burst === "") return;
    if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
    const text = burst;
    burst = "";
    await new Promise((resolve) => response.write(text, resolve));
  };

  for (const step of steps) {
    if (typeof step === "function") {
      await flush();
      await step(response);
      if (response.writableEnded || !response.socket?.writable) return;
    } else if (!step.usage) {
      add({ choices: [{ index: 0, delta: step }] });
    }
  }
  const reason = steps.some((step) => step.tool_calls) ? "tool_calls" : "stop";
  add({
    choices: [{ index: 0, delta: {}, finish_reason: reason }],
    ...(steps.find((step) => step.usage) ?? usage(10, 5)),
  });
  burst += "data: [DONE]\n\n";
  await flush();
  response.end();
}
