/** An editor, made of the ACP SDK's client, which records what it is sent. */

import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { expect, onTestFinished } from "vitest";
import { serveEditor } from "../../client/cli/acp/agent.ts";
import { scriptModel, startServer } from "./pier.ts";

export const text = (words) => ({ type: "text", text: words });

export async function connectEditor(stream, clientCapabilities = {}) {
  const updates = [];
  const questions = [];
  const recordQuestion = ({ params, signal }) =>
    new Promise((respond) => {
      const choose = (optionId) => respond({ outcome: { outcome: "selected", optionId } });
      questions.push({ ...params, signal, respond, choose });
    });
  const connection = client()
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", recordQuestion)
    .onRequest("elicitation/create", recordQuestion)
    .connect(stream);
  const { agent } = connection;

  const editor = {
    agent,
    updates,
    questions,
    introduction: await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION, clientCapabilities }),
    sessionId: undefined,
    /** Makes a request about the session that was opened last. */
    request: (method, params, options) => agent.request(method, { sessionId: editor.sessionId, ...params }, options),
    async create(cwd, mcpServers = []) {
      const response = await agent.request("session/new", { cwd, mcpServers });
      editor.sessionId = response.sessionId;
      return response;
    },
    open(method, sessionId) {
      editor.sessionId = sessionId;
      return editor.request(method, { cwd: "/", mcpServers: [] });
    },
    async prompt(...parts) {
      const prompt = parts.map((part) => (typeof part === "string" ? text(part) : part));
      return (await editor.request("session/prompt", { prompt })).stopReason;
    },
    cancel: () => agent.notify("session/cancel", { sessionId: editor.sessionId }),
    all: (kind) => updates.filter(({ sessionUpdate }) => sessionUpdate === kind),
    said: (kind = "agent_message_chunk") =>
      editor
        .all(kind)
        .map(({ content }) => content.text ?? `[${content.type}]`)
        .join(""),
    shows: (words) => expect.poll(() => editor.said()).toContain(words),
    /** Each tool call, with its updates applied. */
    calls: () =>
      editor.all("tool_call").map((call) => {
        const changes = editor.all("tool_call_update").filter(({ toolCallId }) => toolCallId === call.toolCallId);
        return Object.assign({}, call, ...changes);
      }),
    /** Resolves with the oldest question that has not been taken yet. */
    async nextQuestion() {
      await expect.poll(() => questions.length).toBeGreaterThan(0);
      return questions.shift();
    },
  };
  return editor;
}

/** An editor whose `pier acp` runs in the test's process. Messages still cross as lines of JSON. */
export async function openEditor(options, clientCapabilities = undefined) {
  let leave = () => {};
  const up = new TransformStream({
    start(controller) {
      leave = () => controller.terminate();
    },
  });
  const down = new TransformStream();
  const serving = serveEditor(ndJsonStream(down.writable, up.readable), { version: "0.0.0", ...options });
  onTestFinished(() => {
    leave();
    return serving;
  });
  return connectEditor(ndJsonStream(up.writable, down.readable), clientCapabilities);
}

/** The usual start: a model, a server, an editor with a new session, and a second client that has it attached. */
export async function startEditor({ server = undefined, capabilities = undefined, before = async (_host) => {} } = {}) {
  const model = await scriptModel();
  const host = await startServer({ checkpoints: false, ...server });
  await before(host);
  const editor = await openEditor({ dataDir: host.dataDir }, capabilities);
  const created = await editor.create(host.workspace);
  const browser = await host.connect({ name: "Bo" });
  return { model, host, editor, created, client: browser, session: await browser.attach(created.sessionId) };
}

/** Has editors that open from now on reach the server at `url`, as they would a remote one. */
export function reachBy(url, token) {
  process.env.PIER_URL = url;
  process.env.PIER_TOKEN = token;
}
