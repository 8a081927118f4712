/** An HTTP request with exactly the given headers. `fetch` would not let a test set Host. */

import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";

export async function http(url, { method = "GET", headers = {}, body = undefined } = {}) {
  const [response] = await once(request(url, { method, headers, agent: false }).end(body), "response");
  const content = await text(response);
  const isJson = /^application\/json\b/.test(response.headers["content-type"]);
  return { status: response.statusCode, headers: response.headers, body: isJson ? JSON.parse(content) : content };
}
