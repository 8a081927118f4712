/** Collects what an agent has done since its last write to the store. */

import { isDeepStrictEqual } from "node:util";
import type { AgentSession, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Actor } from "../../protocol/people.ts";
import type { Change, Facts, NewEntry, OpenCall } from "../store/store.ts";
import { factsOf, LEAF_MARKER, record } from "./entries.ts";
import { isVisible, type Message, type Origin } from "./items.ts";
import { describeModel } from "./models.ts";

export class Journal {
  private facts: Facts;
  private change: Change = {};
  /** Known before pi appends the message, when it has no id yet. */
  private readonly origins = new WeakMap<Message, Origin>();
  private readonly entryOrigins = new Map<string, Origin>();
  /** The shell commands that have no entry yet. pi makes their messages out of sight, but in this order. */
  private readonly shells: { replaces: string; by: Actor }[] = [];

  /** @param stored How many of the session's entries the store has. */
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

  /** For an entry that is not a message. */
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
    this.change.openCalls.push(call);
  }

  closeCall(id: string): void {
    this.change.closeCalls = [...(this.change.closeCalls ?? []), id];
  }

  markStarted(prompt: string, started: boolean): void {
    this.change.started = new Map(this.change.started).set(prompt, started);
  }

  dequeue(prompt: string): void {
    this.change.dequeue = [...(this.change.dequeue ?? []), prompt];
  }

  drain(): Change {
    const { sessionManager, model, thinkingLevel } = this.session;
    const facts: Facts = { ...this.facts, model: model ? describeModel(model) : null, thinkingLevel };
    const change = this.change;

    const entries = this.recordNew(facts);
    if (sessionManager.getLeafId() !== facts.leaf) {
      // pi moves its leaf in memory only, and goes on from a file's last entry.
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
    const { sessionManager } = this.session;
    if (sessionManager.getEntryCount() === this.stored) return [];
    const entries = sessionManager.getEntries().slice(this.stored);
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
