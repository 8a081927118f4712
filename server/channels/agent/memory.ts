/**
 * Long-term memory and behaviour rules. The two layers are stored separately, but visibility works the same in both.
 *
 * A note about a person is visible in that person's other conversations on the platform. The exception is a note that
 * was made or changed in a direct chat, which is visible only in that chat.
 */

import { hash } from "../../common/bytes.ts";
import type { Chat, ChatRecord, ChatTurn } from "../../common/state.ts";
import type { Store } from "../../store/store.ts";
import { type Draft, find, type Note, shortId } from "../records.ts";

export type Layer = "memory" | "rule";
type Person = ChatTurn["sender"];

/** The limits for one person or one conversation. Rules are few, since every request to the model holds them all. */
export const MOST_NOTES = { memory: 200, rule: 20 };
export const NOTE_LENGTH = 1000;

/** A refusal that is worded for the chat, or for the model. */
export class Refusal extends Error {}

export class Memory {
  /** @param speaker The sender of the message being handled. Nobody else's personal notes can be seen or changed. */
  constructor(
    private readonly store: Store,
    private readonly layer: Layer,
    private readonly session: string,
    private readonly chat: Chat,
    private readonly speaker: Person | undefined,
  ) {}

  /** The newest first. */
  async visible(): Promise<ChatRecord<Note>[]> {
    const tags = new Set([
      this.session,
      ...(this.speaker ? [this.personTag(this.speaker), this.sharedTag(this.speaker)] : []),
    ]);
    const found = await Promise.all([...tags].map((tag) => this.under(tag)));
    return found.flat().sort((a, b) => b.value.time - a.value.time || b.sequence - a.sequence);
  }

  async add(draft: Draft, text: string, personal: boolean): Promise<string> {
    const by = this.actor();
    const tag = personal ? this.personTag(by) : this.session;
    if ((await this.under(tag)).length >= MOST_NOTES[this.layer]) {
      throw new Refusal(`There is room for ${MOST_NOTES[this.layer]} of these. Remove one first.`);
    }
    const note = { id: shortId(), text: tidy(text), person: personal ? by.id : null, time: draft.now };
    draft.add(this.layer, note.id, note, tag);
    draft.audit({ layer: this.layer, action: "add", by, note: note.id, after: note.text });
    return note.id;
  }

  /** The note gets a new tag, so who can see it depends on the conversation in which it was changed. */
  async change(draft: Draft, id: string, text: string): Promise<void> {
    const [by, record] = [this.actor(), await this.find(id)];
    const note = { ...record.value, text: tidy(text), time: draft.now };
    draft.remove(record);
    draft.add(this.layer, note.id, note, note.person === null ? this.session : this.personTag(by));
    draft.audit({ layer: this.layer, action: "change", by, note: id, before: record.value.text, after: note.text });
  }

  remove(draft: Draft, record: ChatRecord<Note>): void {
    draft.remove(record);
    draft.audit({
      layer: this.layer,
      action: "remove",
      by: this.actor(),
      note: record.value.id,
      before: record.value.text,
    });
  }

  async find(id: string): Promise<ChatRecord<Note>> {
    const found = (await this.visible()).find(({ value }) => value.id === id.trim().toLowerCase());
    if (!found) throw new Refusal("There is none with that id.");
    return found;
  }

  private under(tag: string): Promise<ChatRecord<Note>[]> {
    return find(this.store, { kind: this.layer, tag, limit: 2 * MOST_NOTES[this.layer] });
  }

  private actor(): Person {
    return this.speaker ?? { id: "", displayName: "Pier's owner" };
  }

  private personTag(person: Person): string {
    if (!this.speaker) throw new Refusal("Nobody in the chat is speaking, so there is no person for it to be about.");
    return this.chat.conversation.kind === "direct" ? `${this.session} ${hash(person.id)}` : this.sharedTag(person);
  }

  private sharedTag(person: Person): string {
    return `person ${hash(JSON.stringify([this.chat.plugin, person.id]))}`;
  }
}

export function listOf(notes: ChatRecord<Note>[]): string {
  return notes
    .map(({ value }) => `- [${value.id}] (${value.person === null ? "this chat" : "this person"}) ${value.text}`)
    .join("\n");
}

function tidy(text: string): string {
  const line = text.replace(/\s+/g, " ").trim();
  if (line === "" || line.length > NOTE_LENGTH) throw new Refusal(`Write from 1 to ${NOTE_LENGTH} characters.`);
  return line;
}
