/** pi's real providers, pointed at a loopback server that fails in the shapes that each of them documents. */

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { putInPi } from "../files.ts";

const APIS = {
  anthropic: "anthropic-messages",
  openai: "openai-responses",
  completions: "openai-completions",
  google: "google-generative-ai",
};

export const PROVIDERS = Object.keys(APIS);

const answer = (status, type, body) => (response) => response.writeHead(status, { "content-type": type }).end(body);
const json = (status, body) => answer(status, "application/json", JSON.stringify(body));

export const anthropic = (status, type, message) =>
  json(status, { type: "error", error: { type, message }, request_id: "req_011CSHoEeqs5C35K2UUqR7Fy" });
export const openai = (status, type, code, message) => json(status, { error: { message, type, param: null, code } });
export const google = (code, status, message) => json(code, { error: { code, message, status } });

export const badGateway = answer(
  502,
  "text/html",
  "<html>\r\n<head><title>502 Bad Gateway</title></head>\r\n<body><h1>502 Bad Gateway</h1><hr>nginx</body>\r\n</html>",
);

export const events = (body) => answer(200, "text/event-stream", body);

export function cutStream(response) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.write("\n\n", () => response.socket.end());
}

export function silence() {}

/** Gives pi the models `anthropic-mock/model` and so on. Set `respond` to choose what they answer. */
export async function startProviders() {
  const server = createServer(async (request, response) => {
    providers.requests.push(await text(request));
    providers.respond(response);
  });
  const providers = {
    /** The body of each request. */
    requests: [],
    respond: badGateway,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(providers.close);

  const baseUrl = `http://127.0.0.1:${server.address().port}`;
  const entries = PROVIDERS.map((name) => [
    `${name}-mock`,
    { baseUrl, api: APIS[name], apiKey: "made-up", models: [{ id: "model" }] },
  ]);
  putInPi("models.json", { providers: Object.fromEntries(entries) });
  return providers;
}
