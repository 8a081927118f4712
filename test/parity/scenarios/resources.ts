/** What the user adds to pi, and codemode. There are extensions, so the agent has a worker of its own. */

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { put } from "../../support/files.ts";
import { call, textOfMessage } from "../../support/services/model.ts";
import { lastMessage, provider, systemPrompt, toolNames } from "./parts.ts";

/** Codemode's budget counts only tools such as `count`. `/back` is there since pi's RPC cannot move to another branch. */
const EXTENSION = `export default function (pi) {
  pi.on("before_provider_request", ({ payload }) => ({ ...payload, user: "From the extension" }));
  pi.registerTool({
    name: "count",
    label: "Count",
    description: "Counts",
    exposure: "codemode",
    parameters: { type: "object", properties: { upTo: { type: "number" } }, required: ["upTo"] },
    execute: async () => ({ content: [] }),
  });
  pi.registerCommand("back", {
    async handler(_, context) {
      const first = context.sessionManager.getBranch().find(({ message }) => message?.role === "assistant");
      await context.navigateTree(first.id, { summarize: true });
      context.ui.notify("Moved");
    },
  });
}`;

/** It stands for npm: it notes each call, and names a folder of global packages. */
const NPM = `cd "$(dirname "$0")"; echo "$1" >> npm-calls; echo "$PWD/global"`;

const skill = (name) => `---\nname: ${name}\ndescription: The skill ${name}\n---\nDo it.`;
const script = (command) => `return (await tools.bash({ command: ${JSON.stringify(command)}, timeout: 20 })).output`;
const results = ({ bodies }) => bodies.at(-1).messages.filter(({ role }) => role === "tool");

/** It ends only if three scripts run at once. */
const meet = (name) => `touch here-${name}; until [ $(ls here-* | wc -l) = 3 ]; do sleep 0.02; done; echo met`;

function inSystemPrompt(text) {
  return { observe: ({ template }) => systemPrompt(template), expected: expect.stringContaining(text) };
}

export const resources = {
  prepare({ home, cwd, model }) {
    put(home, "own/extension.js", EXTENSION);
    put(home, "own/skills/listed/SKILL.md", skill("listed"));
    put(home, "own/prompts/greet.md", "Greet $1 from the template");
    put(home, "package/skills/packaged/SKILL.md", skill("packaged"));
    put(home, "npm.sh", NPM);
    put(home, "global/made-up-present/package.json", { name: "made-up-present", version: "1.0.0" });
    put(home, "global/made-up-present/skills/global/SKILL.md", skill("global"));
    put(cwd, ".pi/APPEND_SYSTEM.md", "From the trusted project");
    put(cwd, ".pi/settings.json", { defaultTools: ["+codemode"] });
    return { own: provider(model.url, [{ id: "thinker", reasoning: true, contextWindow: 100_000 }]) };
  },

  async converse({ rpc, model, step }) {
    await step("template", () => rpc.run("/greet Ada"));
    model.reply(["a", "b", "c"].map((name) => call("codemode", { code: script(meet(name)) })));
    await step("scripts");
    model.reply(call("codemode", { code: script('grep -o -m 1 "Greet Ada" "$PI_SESSION_FILE"') }));
    await step("file");
    await rpc.run(`Too long for the summary. ${"Words. ".repeat(1000)}`);
    await rpc.run("Short enough for the summary");
    await step("branch", async () => {
      await rpc.ask("prompt", { message: "/back" });
      await rpc.find(({ message }) => message === "Moved");
    });
  },

  settings: {
    modelThinkingLevels: {
      value: { "own/thinker": "high" },
      observe: ({ template }) => template.bodies[0].reasoning_effort,
      expected: "high",
    },
    extensions: {
      value: ["~/own/extension.js"],
      observe: ({ template }) => template.bodies[0].user,
      expected: "From the extension",
    },
    skills: { value: ["../own/skills"], ...inSystemPrompt("The skill listed") },
    prompts: {
      value: ["~/own/prompts"],
      observe: ({ template }) => lastMessage(template),
      expected: "Greet Ada from the template",
    },
    packages: {
      value: ["../package", "npm:made-up-present", "npm:made-up-absent"],
      ...inSystemPrompt("The skill packaged"),
    },
    npmCommand: { value: ({ home }) => ["sh", join(home, "npm.sh")], ...inSystemPrompt("The skill global") },
    defaultProjectTrust: { value: "always", ...inSystemPrompt("From the trusted project") },
    "codemode.mode": { value: "only", observe: ({ template }) => toolNames(template), expected: ["codemode"] },
    "codemode.inlineBudget": { value: 5000, ...inSystemPrompt("upTo: number") },
    "branchSummary.reserveTokens": {
      value: 99_500,
      observe: ({ branch }) => [...new Set(JSON.stringify(branch.bodies).match(/Too long|Short enough/g))],
      expected: ["Short enough"],
    },
  },

  variables: {
    PI_CODEMODE_MAX_WORKERS: {
      value: "3",
      observe: ({ scripts }) => results(scripts).map((result) => /^met$/m.test(textOfMessage(result))),
      expected: [true, true, true],
    },
    PI_SESSION_FILE: { observe: ({ file }) => /^Greet Ada$/m.test(lastMessage(file)), expected: true },
    // Without it, pi would have npm install the absent package.
    PI_OFFLINE: {
      value: "1",
      observe: ({ home }) => [...new Set(readFileSync(join(home, "npm-calls"), "utf8").trim().split("\n"))],
      expected: ["root"],
    },
  },
};
