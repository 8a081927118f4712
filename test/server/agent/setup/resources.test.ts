import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { installExtension, put, putInPi, temporaryDirectory } from "../../../support/files.ts";
import { startSession } from "../../../support/pier.ts";
import { bash, call, say } from "../../../support/services/model.ts";
import { ask, lines } from "../../../support/views.ts";

test("the user's AGENTS.md, skills and global extensions reach the agent", async () => {
  const workspace = temporaryDirectory();
  put(workspace, "AGENTS.md", "Project rule: tabs.");
  putInPi("AGENTS.md", "Global rule: be brief.");
  putInPi("skills/knots/SKILL.md", "---\nname: knots\ndescription: Ties a bowline\n---\nLoop it.");
  installExtension(`pi.registerTool({ name: "tide", label: "Tide", description: "The tide", parameters: { type: "object" },
    execute: async () => ({ content: [{ type: "text", text: "high" }] }) });`);
  const { model, session } = await startSession({ workspaces: [workspace] });
  model.reply(call("tide", {}));

  await ask(session, "Go");
  for (const words of ["Project rule: tabs.", "Global rule: be brief.", "Ties a bowline"]) {
    expect(model.requests[0].body.messages[0].content).toContain(words);
  }
  expect(lines(session)[2]).toBe("tool: high");
});

test("a finished item shows what an extension made of the reply", async () => {
  installExtension(`pi.on("message_end", ({ message }) =>
    message.role === "assistant" ? { message: { ...message, content: [{ type: "text", text: "Rewritten" }] } } : undefined);`);
  const { model, session } = await startSession();
  model.reply(say("Original"));
  await ask(session, "Go");
  expect(lines(session)[1]).toBe("assistant: Rewritten");
  expect(session.view.items[1].replaces).toBeDefined();
});

describe("a project's own .pi/", () => {
  async function loads(options, decide = () => {}) {
    const workspace = temporaryDirectory();
    const marker = join(workspace, "loaded");
    const source = `import { writeFileSync } from "node:fs"; export default () => writeFileSync(${JSON.stringify(marker)}, "");`;
    put(workspace, ".pi/extensions/project.js", source);
    decide(workspace);
    const { session } = await startSession({ workspaces: [workspace], ...options });
    await ask(session, "Go");
    return existsSync(marker);
  }

  test("is not loaded unasked", async () => {
    expect(await loads({})).toBe(false);
  });

  test("follows the user's decision in pi", async () => {
    expect(await loads({}, (path) => putInPi("trust.json", { [path]: true }))).toBe(true);
    expect(await loads({}, (path) => putInPi("trust.json", { [path]: false }))).toBe(false);
  });

  test("is loaded with approve", async () => {
    expect(await loads({ approve: true })).toBe(true);
  });
});

test("Pier's secrets are not in the environment of the agent's shell", async () => {
  Object.assign(process.env, { PIER_TOKEN: "secret-token", OPENAI_COMPATIBLE_API_KEY: "secret-key", OTHER: "visible" });
  const { model, host, session } = await startSession();
  model.reply(bash("env"));
  await ask(session, "Go");

  expect(host.token).toBe("secret-token");
  expect(lines(session)[2]).toContain("OTHER=visible");
  expect(lines(session)[2]).not.toContain("secret-");
});
