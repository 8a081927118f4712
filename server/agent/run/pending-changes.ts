/** Collects what an agent has done since its last write to the store. */

import { isDeepStrictEqual } from "node:util";
import type { AgentSession, SessionEntry } from "@earendil-works/pi-coding-agent";
import { LEAF_MARKER } from "../../../local/pier-entries.ts";
import type { Actor } from "../../../protocol/people.ts";
import { type Facts, factsOf, type NewEntry, type OpenCall } from "../../common/entries.ts";
import type { AgentChange } from "../../common/port/from-agent.ts";
import { entriesAfter } from "../patches/newest-entries.ts";
import { describeModel } from "../setup/models.ts";
import { record } from "../transcript/entries.ts";
import { isVisible, type Message, type Origin } from "../transcript/items.ts";

export class PendingChanges {
  private facts: Facts;
  private change: AgentChange = {};
  /** Keyed by the message object, since the origin is known before pi appends the message and gives it an id. */
  private readonly origins = new WeakMap<Message, Origin>();
  private readonly entryOrigins = new Map<string, Origin>();
  /** The shell commands that have no entry yet. pi builds their messages internally, so they are matched by order. */
  private readonly shells: { replaces: string; by: Actor }[] = [];

  /** @param stored How many of the session's entries the store already has. */
  constructor(
    private readonly session: AgentSession,
    facts: Facts,
    private stored: number,
  ) {
    this.facts = factsOf(facts);
  }

  cameFrom(message: Message, origin: Origin): void {
    this.origins.set(message, origin);
  }

  /** Like `cameFrom`, for an entry that is not a message. */
  entryCameFrom(entry: string, replaces: string): void {
    this.entryOrigins.set(entry, { replaces });
  }

  expectShell(replaces: string, by: Actor): void {
    this.shells.push({ replaces, by });
  }

  expectsShell(id: string): boolean {
    return this.shells.some(({ replaces }) => replaces === id);
  }

  openCall(call: OpenCall): void {
    this.change.openCalls ??= [];
    // A provider that an extension supplies may leave these two out.
    const named = call.shell ? call : { ...call, callId: String(call.callId ?? ""), name: String(call.name ?? "") };
    this.change.openCalls.push(named);
  }

  closeCall(id: string): void {
    this.change.closeCalls = [...(this.change.closeCalls ?? []), id];
  }

  markStarted(prompt: string, started: boolean): void {
    this.change.started = { ...this.change.started, [prompt]: started };
  }

  dequeue(prompt: string): void {
    this.change.dequeue = [...(this.change.dequeue ?? []), prompt];
  }

  take(): AgentChange {
    const { sessionManager, model, thinkingLevel } = this.session;
    const facts: Facts = { ...this.facts, model: model ? describeModel(model) : null, thinkingLevel };
    const change = this.change;

    const entries = this.recordNew(facts);
    if (sessionManager.getLeafId() !== facts.leaf) {
      // pi moves its leaf only in memory, and resumes a file from its last entry. The marker records the move.
      sessionManager.appendCustomEntry(LEAF_MARKER);
      entries.push(...this.recordNew(facts));
    }
    if (entries.length > 0) change.entries = entries;
    if (!isDeepStrictEqual(facts, this.facts)) change.state = facts;

    this.facts = facts;
    this.change = {};
    this.entryOrigins.clear();
    return change;
  }

  private recordNew(facts: Facts): NewEntry[] {
    const entries = entriesAfter(this.session.sessionManager, this.stored);
    this.stored += entries.length;
    return entries.map((entry) => {
      return record(facts, entry, this.nearestVisible(facts, entry.parentId), { origin: this.originOf(entry) });
    });
  }

  private originOf(entry: SessionEntry): Origin | undefined {
    if (entry.type !== "message") return this.entryOrigins.get(entry.id);
    if (entry.message.role !== "bashExecution") return this.origins.get(entry.message);
    const shell = this.shells.shift();
    if (shell) this.closeCall(shell.replaces);
    return shell;
  }

  private nearestVisible(facts: Facts, start: string | null): string | null {
    let id = start;
    while (id !== null && id !== facts.leaf) {
      const entry = this.session.sessionManager.getEntry(id);
      if (!entry) return null;
      if (isVisible(entry)) return id;
      id = entry.parentId;
    }
    return id === null ? null : facts.head;
  }
}
