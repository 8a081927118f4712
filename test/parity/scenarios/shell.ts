/** The shell, the tools and the queue, with no extension, and so in a shared worker. */

import { chmodSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { PI } from "../../support/command.ts";
import { put } from "../../support/files.ts";
import { bash, call, gate, say, textOfMessage } from "../../support/services/model.ts";
import { isWarming, lastMessage, provider, systemPrompt, toolNames, WORTH_WARMING } from "./parts.ts";

/** A PNG of 2100 by 2 pixels, which is wider than pi would send. */
const WIDE_IMAGE =
  "iVBORw0KGgoAAAANSUhEUgAACDQAAAACCAAAAACI80HCAAAAG0lEQVR42u3BMQEAAADCoPVPbQlPoAAAAABeBhBqAAHqzvm2AAAAAElFTkSuQmCC";

/**
 * The shell's whole environment is compared but for these two. A session in a shared worker has no file. An offline pi
 * sets the other for its own use, and so does any pi that the shell starts.
 */
const LEFT_OUT = "PI_SESSION_FILE|PI_SKIP_VERSION_CHECK";

function inShell(name) {
  return ({ environment }) => new RegExp(`^${name}=(.*)$`, "m").exec(lastMessage(environment))?.[1] ?? "unset";
}

/** The last message of each request. Prompts that are delivered together make one request. */
const turns = ({ bodies }) => bodies.map(({ messages }) => textOfMessage(messages.at(-1)));

async function queueTwo({ rpc, model }, command) {
  const [hold, from] = [gate(), rpc.records.length];
  model.reply(say("Wait"), hold);
  await rpc.ask("prompt", { message: "Hold" });
  await hold.reached;
  for (const message of ["One", "Two"]) await rpc.ask(command, { message });
  hold.open();
  await rpc.find("agent_settled", from);
}

export const shell = {
  prepare({ home, agentDir, cwd, model }) {
    chmodSync(put(home, "own-shell", '#!/bin/sh\nFROM_SHELL=yes exec bash "$@"\n'), 0o755);
    put(cwd, "wide.png", Buffer.from(WIDE_IMAGE, "base64"));
    put(agentDir, "AGENTS.md", "A rule from the agent directory");
    symlinkSync(join(dirname(PI), "../.."), join(home, "moved-pi"));
    const thinker = { id: "thinker", reasoning: true, input: ["text", "image"] };
    return {
      first: provider(model.url, ["plain", "thinker"]),
      second: provider(model.url, ["plain", thinker, WORTH_WARMING]),
    };
  },

  async converse(world) {
    const { rpc, model, step, use } = world;
    model.reply(bash(`env | grep -vE '^(${LEFT_OUT})=' | sort`));
    await step("environment");
    model.reply(call("read", { path: "wide.png" }));
    await step("image");
    await step("steering", () => queueTwo(world, "steer"));
    await step("followUps", () => queueTwo(world, "follow_up"));

    // Warming goes on until the agent stops, so it comes last and is not a step.
    await use("second", "cached");
    await rpc.run("Keep this warm");
    await expect.poll(() => model.requests.some(({ body }) => isWarming(body))).toBe(true);
  },

  settings: {
    defaultProvider: { value: "second", observe: ({ state }) => state.model.provider, expected: "second" },
    defaultModel: { value: "thinker", observe: ({ environment }) => environment.bodies[0].model, expected: "thinker" },
    shellPath: { value: "~/own-shell", observe: inShell("FROM_SHELL"), expected: "yes" },
    shellCommandPrefix: { value: "export FROM_PREFIX=yes", observe: inShell("FROM_PREFIX"), expected: "yes" },
    defaultTools: {
      value: ["-write", "+ls"],
      observe: ({ environment }) => toolNames(environment),
      expected: ["read", "bash", "edit", "ls"],
    },
    "images.autoResize": {
      value: false,
      observe: ({ image }) => JSON.stringify(image.bodies[1]).includes(WIDE_IMAGE),
      expected: true,
    },
    steeringMode: { value: "all", observe: ({ steering }) => turns(steering), expected: ["Hold", "Two"] },
    followUpMode: { value: "all", observe: ({ followUps }) => turns(followUps), expected: ["Hold", "Two"] },
  },

  variables: {
    AI_AGENT: { observe: inShell("AI_AGENT"), expected: "pi" },
    PI_CODING_AGENT: { observe: inShell("PI_CODING_AGENT"), expected: "true" },
    PI_SESSION_ID: { observe: (seen) => inShell("PI_SESSION_ID")(seen) === seen.state.sessionId, expected: true },
    PI_PROVIDER: { observe: inShell("PI_PROVIDER"), expected: "second" },
    PI_MODEL: { observe: inShell("PI_MODEL"), expected: "thinker" },
    PI_REASONING_LEVEL: { observe: inShell("PI_REASONING_LEVEL"), expected: "medium" },
    OSC7577_TOKEN: { value: "made-up", observe: inShell("OSC7577_TOKEN"), expected: "unset" },
    PI_CODING_AGENT_DIR: {
      value: ({ agentDir }) => agentDir,
      observe: ({ environment }) => systemPrompt(environment),
      expected: expect.stringContaining("A rule from the agent directory"),
    },
    PI_PACKAGE_DIR: {
      value: ({ home }) => join(home, "moved-pi"),
      observe: ({ environment }) => systemPrompt(environment),
      expected: expect.stringContaining("~/moved-pi/"),
    },
  },

  others: {
    "a reasoning model starts at medium": {
      observe: ({ environment }) => environment.bodies[0].reasoning_effort,
      expected: "medium",
    },
    "an idle cache is kept warm by default": {
      observe: ({ model }) => textOfMessage(model.requests.find(({ body }) => isWarming(body)).body.messages.at(-1)),
      expected: "Keep this warm",
    },
  },
};
