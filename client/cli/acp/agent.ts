/** The requests that an editor can make, and the handler of each. */

import { agent, type InitializeResponse, PROTOCOL_VERSION, type Stream } from "@agentclientprotocol/sdk";
import type { ServerLocation } from "../locate.ts";
import { explained } from "./errors.ts";
import { ServerConnection } from "./server-connection.ts";
import { type SessionDefaults, Sessions } from "./sessions.ts";

export interface AgentOptions extends SessionDefaults, ServerLocation {
  version: string;
}

/** Resolves when the editor has gone. */
export async function serveEditor(stream: Stream, options: AgentOptions): Promise<void> {
  const server = new ServerConnection(options);
  const sessions = new Sessions(server, options);

  const connection = agent({ name: "pier" })
    .onRequest("initialize", ({ params }) => {
      sessions.capabilities = params.clientCapabilities ?? {};
      return introduce(options.version);
    })
    .onRequest("session/new", ({ params, client }) => explained(() => sessions.create(params, client)))
    .onRequest("session/load", ({ params, client }) => explained(() => sessions.load(params, client)))
    .onRequest("session/resume", ({ params, client }) => explained(() => sessions.resume(params, client)))
    .onRequest("session/list", ({ params }) => explained(() => sessions.list(params)))
    .onRequest("session/close", ({ params }) => explained(() => sessions.close(params.sessionId)))
    .onRequest("session/delete", ({ params }) => explained(() => sessions.delete(params.sessionId)))
    .onRequest("session/set_title", ({ params }) => explained(() => sessions.rename(params)))
    .onRequest("session/set_config_option", ({ params }) =>
      explained(() => sessions.get(params.sessionId).configure(params)),
    )
    .onRequest("session/prompt", ({ params, signal }) =>
      explained(() => sessions.get(params.sessionId).prompt(params.prompt, signal)),
    )
    .onNotification("session/cancel", ({ params }) => sessions.cancel(params.sessionId))
    .connect(stream);

  await connection.closed;
  sessions.detachAll();
  server.close();
}

function introduce(version: string): InitializeResponse {
  return {
    protocolVersion: PROTOCOL_VERSION,
    agentInfo: { name: "pier", title: "Pier", version },
    authMethods: [],
    agentCapabilities: {
      loadSession: true,
      promptCapabilities: { image: true, embeddedContext: true },
      sessionCapabilities: { list: {}, resume: {}, close: {}, delete: {}, title: {} },
    },
  };
}
