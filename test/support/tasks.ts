/** The routes that scripts use, and a model that costs money. */

import { bearer } from "./dialects.ts";
import { putInPi } from "./files.ts";
import { http } from "./http.ts";

/** @param host Any server's URL and a token for it. */
export function scriptFor(host) {
  const get = (path) => http(host.url + path, { headers: bearer(host) });
  const post = (path, body, headers = {}) =>
    http(host.url + path, { method: "POST", headers: { ...bearer(host), ...headers }, body: JSON.stringify(body) });
  return {
    get,
    post,
    /** Resolves with the ids of the task's session and prompt. */
    start: async (body, headers) => (await post("/api/tasks", { prompt: "Go", stream: false, ...body }, headers)).body,
    result: async (session, query = { wait: 30 }) =>
      (await get(`/api/sessions/${session}/result?${new URLSearchParams(query)}`)).body,
    line: async (session) => (await get("/api/sessions")).body.sessions.find(({ id }) => id === session),
    /** The open sockets and streams, and the requests that wait for a result. */
    connections: async () => Number(/^pier_connections (\d+)/m.exec((await get("/metrics")).body)[1]),
  };
}

/** Adds the model "paid/m", for which a million tokens of input cost a dollar. */
export function addPaidModel({ url }) {
  const models = [{ id: "m", cost: { input: 1, output: 0, cacheRead: 0, cacheWrite: 0 }, contextWindow: 1e8 }];
  putInPi("models.json", { providers: { paid: { baseUrl: url, api: "openai-completions", apiKey: "k", models } } });
}
