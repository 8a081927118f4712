/** A loopback model that streams at a set pace, and notes when it sent each token. */

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { textOfMessage } from "../support/services/model.ts";
import { beginReply } from "./completions.ts";
import { NOTES, now, tokenAt } from "./text.ts";

export async function startModel() {
  const jobs = new Map();
  const server = createServer({ noDelay: true }, async (request, response) => {
    const { messages } = await json(request);
    const prompt = messages.findLast(({ role }) => role === "user");
    const job = jobs.get(/job-\d+/.exec(textOfMessage(prompt))?.[0]) ?? newJob({ tokens: 20 });
    const result = messages.at(-1).role === "tool" && textOfMessage(messages.at(-1));
    if (result !== false && !result.includes(job.tool.prints)) job.toolFailed = true;
    await playTurn(job, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    /** A job's `prompt` makes the model play it. Between its `turns` it calls a tool, `calls` times at once. */
    job(options) {
      const job = { ...newJob(options), prompt: `job-${jobs.size}` };
      jobs.set(job.prompt, job);
      return job;
    },
    close: () => server.close().closeAllConnections(),
  };
}

function newJob(options) {
  const tool = { name: "read", arguments: '{"path":"notes.txt"}', prints: NOTES };
  return { rate: Number.POSITIVE_INFINITY, turns: 1, calls: 1, tool, sentAt: [], stopped: false, ...options };
}

async function playTurn(job, response) {
  const { send, end } = beginReply(response);
  await job.held;

  const start = now();
  for (let sent = 0; sent < job.tokens / job.turns && !response.destroyed; sent++) {
    const wait = start + (sent * 1000) / job.rate - now();
    if (wait > 0) await delay(wait);
    if (job.stopped) break;
    job.sentAt.push(now());
    send({ content: tokenAt(job.sentAt.length - 1) });
  }
  const { name, arguments: input } = job.tool;
  const last = job.stopped || job.sentAt.length >= job.tokens;
  for (let index = 0; index < job.calls && !last; index++) {
    send({
      tool_calls: [
        { index, id: `call_${job.sentAt.length}_${index}`, type: "function", function: { name, arguments: input } },
      ],
    });
  }
  end(last ? "stop" : "tool_calls");
}
