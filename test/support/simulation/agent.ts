/** Stands in for pi in the simulation. Each prompt gets a reply with a tool call, and then a closing reply. */

import { amend, factsOf, NO_FACTS, record } from "../../../server/agent/entries.ts";
import { newId } from "../../../server/session/environment.ts";

const PIECES = ["a ", "é", "思考 ", "😀", "\n", "\ufeff", "word ", "x".repeat(3000)];

/** `world` has the random source, and records each live item's whole text and each tool call that ran. */
export function scriptedAgents(world, clock) {
  return {
    amend,
    trust: () => null,
    draft: async ({ cwd }) => ({
      session: { id: newId(), cwd, header: "{}", createdAt: 0 },
      facts: NO_FACTS,
      entries: [],
    }),
    open: async (_session, facts, _entries, host) => new ScriptedAgent(world, clock, factsOf(facts), host),
  };
}

class ScriptedAgent {
  idle = true;
  change = {};

  constructor(world, clock, facts, host) {
    Object.assign(this, { world, clock, facts, host });
  }

  start() {}

  async close() {}

  drain() {
    const { change } = this;
    this.change = {};
    return change;
  }

  amend(amendment) {
    const { state, entries } = amend(this.facts, [], [amendment]);
    this.facts = state;
    this.note({ entries });
  }

  async run(prompt, signal) {
    await this.host.runStarted();
    if (prompt) await this.deliver(prompt);
    const call = { id: newId(), position: 0, callId: newId(), name: "tool", result: null };
    if (await this.reply(call, signal)) await this.runTool(call);
    if (signal.aborted) return;

    const steer = await this.host.take("steer", () => true);
    if (steer) await this.deliver(steer);
    await this.reply(undefined, signal);
  }

  deliver({ id, text }) {
    return this.append({ role: "user", content: text }, id, { dequeue: [id] });
  }

  async reply(call, signal) {
    const { random } = this.world;
    const id = newId();
    const script = Array.from({ length: 1 + random.below(150) }, () => random.pick(PIECES)).join("");
    this.world.scripts.set(id, script);
    this.host.show({ type: "replyStarted", id });

    let sent = 0;
    while (sent < script.length && !signal.aborted) {
      // Cut anywhere, even inside a surrogate pair.
      const text = script.slice(sent, sent + 1 + random.below(random.pick([4, 3000])));
      sent += text.length;
      this.host.show({ type: "replyGrew", id, block: 0, heading: { type: "text" }, text });
      if (random.chance(0.7)) await this.pause(30);
    }

    const calls = call && !signal.aborted ? [call] : [];
    const stopReason = signal.aborted ? "aborted" : call ? "toolUse" : "stop";
    const content = [
      { type: "text", text: script.slice(0, sent) },
      ...calls.map(({ callId }) => ({ type: "toolCall", id: callId })),
    ];
    await this.append({ role: "assistant", content, stopReason }, id, { openCalls: calls });
    return calls.length > 0;
  }

  async runTool({ id, callId, name }) {
    this.world.toolRuns.push(callId);
    const lines = Array.from(
      { length: this.world.random.below(40) },
      (_, index) => `${index} ${"é".repeat(index * 9)}\n`,
    );
    this.world.scripts.set(id, lines.join(""));
    this.host.show({ type: "toolStarted", id, callId, name });
    for (let count = 1; count <= lines.length; count++) {
      this.host.show({ type: "toolOutput", id, text: lines.slice(0, count).join(""), status: "running" });
      await this.pause(40);
    }
    await this.append({ role: "toolResult", toolCallId: callId, content: lines.join("") }, id, { closeCalls: [id] });
  }

  append(message, replaces, extra) {
    const entry = { type: "message", id: newId(), parentId: this.facts.leaf, timestamp: "", message };
    this.note({ entries: [record(this.facts, entry, this.facts.head, { origin: { replaces } })], ...extra });
    return this.host.save();
  }

  note(lists) {
    for (const [name, list] of Object.entries(lists)) this.change[name] = [...(this.change[name] ?? []), ...list];
    this.change.state = { ...this.facts };
  }

  pause(mostMs) {
    return new Promise((resolve) => this.clock.after(this.world.random.below(mostMs), resolve));
  }
}
