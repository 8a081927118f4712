/** Helpers for the tests of the Models screen and its commands. */

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { launch, PI } from "./command.ts";
import { startModel } from "./services/model.ts";

export const piPath = (name) => join(process.env.PI_CODING_AGENT_DIR, name);
export const piText = (name) => readFileSync(piPath(name), "utf8");
export const piJson = (name) => JSON.parse(piText(name));
export const lastKey = (model) => model.requests.at(-1).headers.authorization?.replace("Bearer ", "");

/** Has the real pi answer one prompt, with the files as they are. */
export async function askPi(...flags) {
  const { code, stdout, stderr } = await launch(process.execPath, [PI, "--no-session", ...flags, "-p", "Hello"]).ended;
  expect([code, stdout], stderr).toEqual([0, "echo: Hello\n"]);
}

/** Resolves with the server's sign-in, once `holds` is true of it. */
export function signInWhen(client, holds) {
  return new Promise((resolve, reject) => {
    const stop = client.modelSetup.watch(({ signIn }) => {
      if (holds(signIn)) resolve(signIn);
      else if (signIn?.status === "failed") reject(new Error(signIn.error));
      else return;
      stop();
    }, reject);
  });
}

export const ended = (client) => signInWhen(client, (signIn) => signIn && signIn.status !== "running");

/** Answers the next question of this kind. */
export async function answer(client, kind, text) {
  const { id, question } = await signInWhen(client, (signIn) => signIn?.question?.kind === kind);
  await client.modelSetup.answer(id, question.id, text);
}

export async function pasteKey(client, provider, key) {
  await client.modelSetup.signIn(provider, "api_key");
  await answer(client, "secret", key);
  return ended(client);
}

/** A scripted model that also lists its models. Set `key` to have it demand one, or `list` to answer differently. */
export async function startEndpoint(data = [{ id: "m" }]) {
  const model = await startModel();
  const endpoint = {
    model,
    key: undefined,
    /** The headers of each request for the list. */
    listings: [],
    list: (response) => response.end(JSON.stringify({ object: "list", data })),
  };
  const server = createServer((request, response) => {
    const { url, method, headers } = request;
    if (url === "/v1/models") endpoint.listings.push(headers);
    if (!url.startsWith("/v1/")) return response.writeHead(404).end();
    if (endpoint.key && headers.authorization !== `Bearer ${endpoint.key}`) {
      const message = `Incorrect API key: ${headers.authorization}`;
      return response.writeHead(401).end(JSON.stringify({ error: { message } }));
    }
    if (method === "GET") return endpoint.list(response);
    const relay = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    request.pipe(forward(new URL(url, model.url), { method, headers }, relay).on("error", () => response.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    model.close();
    server.closeAllConnections();
    server.close();
  });
  endpoint.url = `http://127.0.0.1:${server.address().port}/v1`;
  return endpoint;
}

/** An entry for models.json whose key is still to be given. */
export const keyless = (baseUrl) => ({ baseUrl, api: "openai-completions", models: [{ id: "m" }] });
