/**
 * Stands in for pi at the far end of the agent port. Each prompt gets a reply with a tool call, and then a closing reply.
 * `test/server/agent/port.test.ts` holds it to the same contract as the real agent.
 */

import { Committer } from "../../../server/agent/port/committer.ts";
import { Host } from "../../../server/agent/port/host.ts";
import { appendEntries, leafMarker, record } from "../../../server/agent/transcript/entries.ts";
import { NO_FACTS } from "../../../server/common/entries.ts";
import { newId } from "../../../server/common/ids.ts";

const PIECES = ["a ", "é", "思考 ", "😀", "\n", "\ufeff", "word ", "x".repeat(3000)];

/** `world` has the random source, and records each live item's whole text and each tool call or command that ran. */
export function scriptedAgents(world, clock) {
  return (_purpose, listener) => new ScriptedAgent(world, clock, (message) => listener.receive(message));
}

class ScriptedAgent {
  change = {};
  running = false;
  runsFinished = 0;
  /** Like pi, it holds a command's entry back during a run, so that it does not part a call from its result. */
  heldBack = [];
  closing = new AbortController();

  constructor(world, clock, send) {
    Object.assign(this, { world, clock });
    this.host = new Host(send, {
      trust: () => null,
      draft: ({ options: { cwd } }) => ({
        session: { id: newId(), cwd, header: "{}", createdAt: 0 },
        facts: NO_FACTS,
        preview: null,
      }),
      open: ({ facts, policy }) => {
        this.facts = facts;
        this.host.policy = policy;
        return this.commits.commit();
      },
      run: ({ work }, stop) => this.run(work, AbortSignal.any([stop, this.closing.signal])),
      append: ({ entries, tag }) => this.commits.commitTagged(tag, () => this.appendOwn(entries)),
      abortShell: () => this.abortShell(),
      status: () => ({ idle: !this.running }),
      close: () => this.close(),
    });
    this.commits = new Committer(this.host, () => {
      const { change } = this;
      this.change = {};
      return change;
    });
  }

  send(message) {
    if (message.type === "policy") this.host.policy = message.policy;
    else if (message.type === "startShell") this.startShell(message);
    else this.host.endpoint.receive(message);
  }

  async close() {
    this.closing.abort();
    await this.abortShell();
  }

  async run(work, stop) {
    this.running = true;
    try {
      if (work.type === "compact") await this.compact(stop);
      else if (work.type === "navigate") this.navigate(work);
      else await this.converse(work.prompt, stop);
    } finally {
      this.running = false;
      this.runsFinished++;
      for (const append of this.heldBack.splice(0)) append();
      await this.commits.commit();
    }
  }

  async converse(prompt, stop) {
    const { host } = this;
    await host.endpoint.request("runStarted", { runsFinished: this.runsFinished });
    if (prompt) await this.deliver(prompt);
    const call = { id: newId(), position: 0, callId: newId(), name: "bash", result: null };
    if (await this.reply(call, stop)) await this.runTool(call, stop);
    if (stop.aborted || host.policy.capped) return;

    const steer = await host.endpoint.request("takePrompt", { mode: "steer", commands: [] });
    if (steer) await this.deliver(steer);
    await this.reply(undefined, stop);
  }

  deliver({ id, text, by }) {
    this.append({ role: "user", content: text }, { replaces: id, by }, { dequeue: [id] });
    return this.commits.commit();
  }

  async reply(call, stop) {
    const { random } = this.world;
    const id = newId();
    const script = Array.from({ length: 1 + random.below(150) }, () => random.pick(PIECES)).join("");
    this.world.scripts.set(id, script);
    this.host.show({ type: "replyStarted", id });

    let sent = 0;
    while (sent < script.length && !stop.aborted) {
      // Cut anywhere, even inside a surrogate pair.
      const text = script.slice(sent, sent + 1 + random.below(random.pick([4, 3000])));
      sent += text.length;
      this.host.show({ type: "replyGrew", id, block: 0, heading: { type: "text" }, text });
      if (random.chance(0.7)) await this.pause(30);
    }

    const calls = call && !stop.aborted ? [call] : [];
    const stopReason = stop.aborted ? "aborted" : call ? "toolUse" : "stop";
    const content = [
      { type: "text", text: script.slice(0, sent) },
      ...calls.map(({ callId }) => ({ type: "toolCall", id: callId })),
    ];
    this.append({ role: "assistant", content, stopReason }, { replaces: id }, { openCalls: calls });
    await this.commits.commit();
    return calls.length > 0;
  }

  async runTool({ id, callId, name }, stop) {
    this.world.scripts.set(id, "");
    this.host.show({ type: "toolStarted", id, callId, name });
    const allowed = await this.isAllowed(name, callId, stop);
    if (allowed) this.world.toolRuns.push(callId);
    const content = allowed ? await this.print(id) : "Not approved.";
    const result = { role: "toolResult", toolCallId: callId, content, isError: !allowed };
    this.append(result, { replaces: id }, { closeCalls: [id] });
    await this.commits.commit();
  }

  async isAllowed(title, callId, stop) {
    if (!this.host.needsApproval(title)) return true;
    const { decision } = await this.host.ask({ kind: "approval", title, text: "{}", callId }, stop);
    return decision === "allow" || decision === "always";
  }

  /** Prints some lines, and resolves with all of them. */
  async print(id) {
    const { random, scripts } = this.world;
    const lines = Array.from({ length: random.below(40) }, (_, index) => `${index} ${"é".repeat(index * 9)}\n`);
    scripts.set(id, lines.join(""));
    for (let count = 1; count <= lines.length; count++) {
      this.host.show({ type: "toolOutput", id, text: lines.slice(0, count).join(""), status: "running" });
      await this.pause(40);
    }
    return lines.join("");
  }

  startShell({ id, shell }) {
    const stop = Promise.withResolvers();
    this.shell = { stop: stop.resolve, ended: this.runShell(id, shell, stop.promise).catch(() => {}) };
  }

  abortShell() {
    this.shell?.stop();
    return this.shell?.ended;
  }

  /** A command that starts with "sleep" goes on until it is stopped. */
  async runShell(id, shell, stopped) {
    this.world.shellRuns.push(shell.command);
    const output = await this.print(id);
    const cancelled = shell.command.startsWith("sleep");
    if (cancelled) await stopped;

    const message = { role: "bashExecution", command: shell.command, output, cancelled };
    const append = () => this.append(message, { replaces: id, by: shell.by }, { closeCalls: [id] });
    if (this.running) {
      this.heldBack.push(append);
      this.note({ openCalls: [{ id, position: 0, shell, result: JSON.stringify(message) }] });
    } else append();
    await this.commits.commit();
  }

  async compact(stop) {
    this.host.send({ type: "activity", activity: { phase: "compacting" } });
    await this.pause(500);
    if (!stop.aborted) this.record({ type: "compaction", summary: "In short." });
    this.host.send({ type: "activity", activity: null });
  }

  navigate({ item, tip }) {
    // Its tree has no other branch, so the tip below any item is where it already is.
    if (!tip) this.note({ entries: [record(this.facts, leafMarker(item), item)] });
  }

  appendOwn(pierEntries) {
    const { state, entries } = appendEntries(this.facts, [], pierEntries);
    this.facts = state;
    this.note({ entries });
  }

  append(message, origin, extra) {
    this.record({ type: "message", message }, origin);
    this.note(extra);
  }

  record(fields, origin) {
    const entry = { id: newId(), parentId: this.facts.leaf, timestamp: "", ...fields };
    this.note({ entries: [record(this.facts, entry, this.facts.head, { origin })] });
  }

  note(lists) {
    for (const [name, list] of Object.entries(lists)) this.change[name] = [...(this.change[name] ?? []), ...list];
    this.change.state = { ...this.facts };
  }

  pause(mostMs) {
    return new Promise((resolve) => this.clock.after(this.world.random.below(mostMs), resolve));
  }
}
