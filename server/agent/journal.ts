/** Collects what an agent has done since its last write to the store. */

import { isDeepStrictEqual } from "node:util";
import type { AgentSession, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Change, Facts, NewEntry, OpenCall } from "../store/store.ts";
import { factsOf, record } from "./entries.ts";
import { isVisible, type Message } from "./items.ts";
import { describeModel } from "./models.ts";

export class Journal {
  private facts: Facts;
  private change: Change = {};
  /** The live item or queued prompt behind each message. Known before pi appends it, when it has no id yet. */
  private readonly origins = new WeakMap<Message, string>();

  /** @param stored How many of the session's entries the store has. */
  constructor(
    private readonly session: AgentSession,
    facts: Facts,
    private stored: number,
  ) {
    this.facts = factsOf(facts);
  }

  cameFrom(message: Message, id: string): void {
    this.origins.set(message, id);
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

    if (sessionManager.getEntryCount() > this.stored) {
      const entries = sessionManager.getEntries().slice(this.stored);
      change.entries = entries.map((entry) => this.record(facts, entry));
      this.stored += entries.length;
    }
    const leaf = sessionManager.getLeafId();
    facts.head = this.nearestVisible(facts, leaf);
    facts.leaf = leaf;
    if (!isDeepStrictEqual(facts, this.facts)) change.state = facts;

    this.facts = facts;
    this.change = {};
    return change;
  }

  private record(facts: Facts, entry: SessionEntry): NewEntry {
    const replaces = entry.type === "message" ? this.origins.get(entry.message) : undefined;
    return record(facts, entry, this.nearestVisible(facts, entry.parentId), { replaces });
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
