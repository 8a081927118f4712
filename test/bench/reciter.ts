/** A loopback model for one reply, whose text and pace the scenario chooses as it goes. */

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { beginReply } from "./completions.ts";
import { afterRun } from "./processes.ts";
import { now, TOKEN_LENGTH } from "./text.ts";

export async function startReciter() {
  const asked = Promise.withResolvers();
  const server = createServer({ noDelay: true }, async (request, response) => {
    const { tools } = await json(request);
    const reply = replyOn(response);
    // A request without tools asks for a title.
    if (tools) return asked.resolve(reply);
    await reply.say("A title", Number.POSITIVE_INFINITY);
    reply.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterRun(() => server.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    /** Resolves with the reply, once an agent has asked for it. */
    asked: asked.promise,
  };
}

function replyOn(response) {
  const { send, end } = beginReply(response);
  return {
    async say(text, tokensPerS) {
      const start = now();
      for (let at = 0; at < text.length; at += TOKEN_LENGTH) {
        const wait = start + (at * 1000) / TOKEN_LENGTH / tokensPerS - now();
        if (wait > 0) await delay(wait);
        send({ content: text.slice(at, at + TOKEN_LENGTH) });
      }
    },
    end,
  };
}
