/** `pier --mode json`: sends one prompt and prints pi's records of its run. */

import { once } from "node:events";
import { type IncomingMessage, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { json } from "node:stream/consumers";
import { linesOf } from "./lines.ts";
import type { Located } from "./locate.ts";
import { warn } from "./terminal.ts";

interface Failure {
  error?: { message: string };
}

/** Throws if the connection breaks, because missed events cannot be fetched again. */
export async function printEvents({ url, token }: Located, session: string, prompt: string): Promise<void> {
  const target = new URL(`${url.replace(/\/$/, "")}/api/sessions/${encodeURIComponent(session)}/prompt`);
  const headers = { authorization: `Bearer ${token}`, accept: "application/x-ndjson" };
  const request = (target.protocol === "https:" ? secureRequest : plainRequest)(target, { method: "POST", headers });
  request.end(JSON.stringify({ prompt, mode: "followUp" }));
  const [response] = (await once(request, "response")) as [IncomingMessage];
  if (response.statusCode !== 200) {
    const { error } = (await json(response).catch(() => ({}))) as Failure;
    throw new Error(error?.message ?? `The server answered with HTTP status ${response.statusCode}.`);
  }

  let failure = "Lost the server, so the events are not complete. The run may go on.";
  try {
    for await (const padded of linesOf(response)) {
      // The server keeps a silent stream open with spaces.
      const line = padded.trimStart();
      if (line.startsWith('{"type":"error"')) failure = (JSON.parse(line) as Failure).error?.message ?? failure;
      else if (line.startsWith('{"type":"extension_ui_request"')) warn(`session ${session} waits for an answer`);
      else if (!process.stdout.write(`${line}\n`)) await once(process.stdout, "drain");
    }
  } catch (cause) {
    throw new Error(`${failure} The session is ${session}.`, { cause });
  }
}
