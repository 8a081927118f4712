/** Makes pi's session files. */

const TIME = "2025-03-04T05:06:07.000Z";

export const header = (fields) => ({
  type: "session",
  version: 3,
  id: "the-session",
  timestamp: TIME,
  cwd: "/gone",
  ...fields,
});

export const entry = (type, id, parentId, fields) => ({ type, id, parentId, timestamp: TIME, ...fields });

export const user = (id, parentId, content = id) =>
  entry("message", id, parentId, { message: { role: "user", content, timestamp: 0 } });

export function assistant(id, parentId, text = id) {
  const usage = { input: 7, output: 3, cacheRead: 0, cacheWrite: 0, cost: { total: 0.5 } };
  const origin = { api: "openai-completions", provider: "old", model: "retired" };
  const message = {
    role: "assistant",
    content: [{ type: "text", text }],
    ...origin,
    usage,
    stopReason: "stop",
    timestamp: 0,
  };
  return entry("message", id, parentId, { message });
}

/** Prompts and replies in turn, each the child of the one before. */
export function conversation(length, textOf = (index) => `text ${index}`) {
  return Array.from({ length }, (_, index) =>
    (index % 2 === 0 ? user : assistant)(`e${index}`, index === 0 ? null : `e${index - 1}`, textOf(index)),
  );
}

export const toJsonl = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

export const fromJsonl = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
