/** `pier acp`: speaks the Agent Client Protocol to an editor on stdin and stdout. */

import { Readable, Writable } from "node:stream";
import { ndJsonStream } from "@agentclientprotocol/sdk";
import { type AgentOptions, serveEditor } from "./agent.ts";

/** Resolves when the editor closes stdin. Runs that are in progress go on in the server. */
export function speakAcp(options: AgentOptions): Promise<void> {
  const input = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
  return serveEditor(ndJsonStream(Writable.toWeb(process.stdout), input), options);
}
