/** Writes a reply as OpenAI's API streams it. */

const USAGE = { prompt_tokens: 10, completion_tokens: 10, total_tokens: 20 };

export function beginReply(response) {
  const write = (choice, usage = undefined) => {
    const chunk = { id: "reply", object: "chat.completion.chunk", choices: [{ index: 0, ...choice }], usage };
    response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  };
  response.writeHead(200, { "content-type": "text/event-stream" });
  return {
    send: (delta) => write({ delta }),
    end(reason = "stop") {
      write({ delta: {}, finish_reason: reason }, USAGE);
      response.end("data: [DONE]\n\n");
    },
  };
}
