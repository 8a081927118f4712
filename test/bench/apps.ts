/** The web apps that are compared. Each stores some turns as a session, and gives the link that opens it. */

import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { entry, header, toJsonl } from "../support/session-files.ts";
import { OPENCODE } from "./subjects.ts";

const SESSION = "0b5e55ed-0000-4000-8000-000000000000";
const TIME = Date.parse(header().timestamp);

export const APPS = {
  pier: {
    promptBox: 'textarea[aria-label="Prompt"]',
    async store(server, turns) {
      const client = await server.connect();
      const { session } = await client.import(piFile(server.box.cwd, turns));
      client.close();
      return `${server.url}/#token=${server.token}&session=${session}`;
    },
  },

  opencode: {
    promptBox: '[contenteditable="true"]',
    async store({ box, url }, turns) {
      const session = opencodeExport(box.cwd, turns);
      box.put("session.json", session);
      await promisify(execFile)(OPENCODE, ["import", join(box.home, "session.json")], { cwd: box.cwd, env: box.env });
      return `${url}/${Buffer.from(box.cwd).toString("base64url")}/session/${session.info.id}`;
    },
  },

  "pi-web": {
    promptBox: "textarea",
    async store({ box, url }, turns) {
      const folder = `--${box.cwd.slice(1).replaceAll("/", "-")}--`;
      box.put(`agent/sessions/${folder}/2025-03-04T05-06-07-000Z_${SESSION}.jsonl`, piFile(box.cwd, turns));
      return `${url}/?session=${SESSION}`;
    },
  },
};

function piFile(cwd, turns) {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
  const usage = { input: 10, output: 10, cacheRead: 0, cacheWrite: 0, totalTokens: 20, cost };
  const assistant = { role: "assistant", api: "openai-completions", provider: "mock", model: "m", usage };
  const text = (text) => ({ type: "text", text });
  const messages = turns.flatMap(({ prompt, remark, command, output, answer }, turn) => {
    const call = { type: "toolCall", id: `call_${turn}`, name: "bash", arguments: { command } };
    return [
      { role: "user", content: [text(prompt)] },
      { ...assistant, content: [text(remark), call], stopReason: "toolUse" },
      { role: "toolResult", toolCallId: call.id, toolName: call.name, content: [text(output)], isError: false },
      { ...assistant, content: [text(answer)], stopReason: "stop" },
    ];
  });
  const entries = messages.map((message, index) =>
    entry("message", `e${index}`, index === 0 ? null : `e${index - 1}`, { message: { ...message, timestamp: TIME } }),
  );
  return toJsonl([header({ id: SESSION, cwd }), ...entries]);
}

/** In the form that `opencode export` writes, where a call and its result are one part. */
function opencodeExport(cwd, turns) {
  let count = 0;
  // opencode orders by id, so these sort before any that it makes itself.
  const newId = (kind) => `${kind}_${String(count++).padStart(26, "0")}`;
  const sessionID = newId("ses");
  const model = { providerID: "mock", modelID: "m" };
  const spent = { cost: 0, tokens: { total: 20, input: 10, output: 10, reasoning: 0, cache: { read: 0, write: 0 } } };
  const text = (text) => ({ type: "text", text });

  const message = (fields, parts) => {
    const created = TIME + count;
    const time = fields.role === "user" ? { created } : { created, completed: created + 1 };
    const info = { id: newId("msg"), sessionID, agent: "build", time, ...fields };
    return { info, parts: parts.map((part) => ({ ...part, id: newId("prt"), sessionID, messageID: info.id })) };
  };
  const step = ({ info }, finish, parts) =>
    message(
      { role: "assistant", parentID: info.id, mode: "build", path: { cwd, root: "/" }, finish, ...model, ...spent },
      [{ type: "step-start" }, ...parts, { type: "step-finish", reason: finish, ...spent }],
    );

  const messages = turns.flatMap(({ prompt, remark, command, output, answer }, turn) => {
    const result = { output, title: command, metadata: { output, exit: 0 }, time: { start: TIME, end: TIME } };
    const state = { status: "completed", input: { command }, ...result };
    const call = { type: "tool", tool: "bash", callID: `call_${turn}`, state };
    const asked = message({ role: "user", model }, [text(prompt)]);
    return [asked, step(asked, "tool-calls", [text(remark), call]), step(asked, "stop", [text(answer)])];
  });
  const place = { projectID: "global", directory: cwd };
  const time = { created: TIME, updated: TIME + count };
  return { info: { id: sessionID, slug: "bench", title: "bench", version: "1", time, ...place }, messages };
}
