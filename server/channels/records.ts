/** The records of a conversation, and a change to them that is being put together. */

import { randomUUID } from "node:crypto";
import type { Reference } from "../../protocol/items.ts";
import { firstBytes } from "../../protocol/text.ts";
import { hash } from "../common/bytes.ts";
import type { LargeValue } from "../common/entries.ts";
import type { Change, Chat, ChatRecord, RecordKey, RecordsChange } from "../common/state.ts";
import type { RecordQuery } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import type { Incoming } from "./incoming.ts";
import type { ChannelAction, MediaPart, Part } from "./plugin.ts";

/** A message's part, with its bytes stored separately, and with an id by which the model can name it. */
export type Attachment = { attachment: string } & (
  | Exclude<Part, MediaPart>
  | (Omit<MediaPart, "data"> & { media: Reference })
);

export interface Reply extends Omit<ChannelAction, "parts"> {
  parts: Attachment[];
  time: number;
  status: "pending" | "sent" | "failed";
  attempts: number;
  dueAt: number;
  error?: string | undefined;
  transportMessageId?: string | undefined;
}

/** A fact or a rule. It is about `person`, or about the conversation if `person` is null. */
export interface Note {
  id: string;
  text: string;
  person: string | null;
  time: number;
}

export interface AuditEntry {
  layer: "memory" | "rule" | "activation";
  action: "add" | "change" | "remove";
  /** The sender of the message that led to the change. */
  by: { id: string; displayName: string };
  note?: string | undefined;
  before?: string | undefined;
  after?: string | undefined;
  time: number;
}

export interface Kinds {
  message: Omit<Incoming, "parts" | "conversation"> & {
    parts: Attachment[];
    outcome: string;
    repliedTo?: { by: string; text: string } | undefined;
  };
  reply: Reply;
  /** The start of one of the bot's own messages, stored under the platform's id of that message. */
  spoken: string;
  attachment: Attachment;
  memory: Note;
  rule: Note;
  audit: AuditEntry;
}

export async function find<Kind extends keyof Kinds>(
  store: Store,
  query: RecordQuery & { kind: Kind },
): Promise<ChatRecord<Kinds[Kind]>[]> {
  return (await store.records(query)) as ChatRecord<Kinds[Kind]>[];
}

export async function findOne<Kind extends keyof Kinds>(
  store: Store,
  session: string,
  kind: Kind,
  id: string,
): Promise<Kinds[Kind] | undefined> {
  return (await store.record({ session, kind, id: hash(id) }))?.value as Kinds[Kind] | undefined;
}

export function replyTag(session: string, status: Reply["status"]): string {
  return `${status} ${session}`;
}

export function messageTag(session: string, transportMessageId: string): string {
  return `${session} ${hash(transportMessageId)}`;
}

/** The start of a message, which the model is shown when somebody replies to that message. */
export function excerpt(text: string): string {
  return firstBytes(text, 300);
}

/** Short, since the model and people type it. */
export function shortId(): string {
  return randomUUID().slice(0, 8);
}

/** A change to a conversation's records. Make the draft inside a commit's plan, from the state at that moment. */
export class Draft {
  readonly chat: Chat;
  private readonly put: ChatRecord[] = [];
  private readonly removed: RecordKey[] = [];
  private readonly values: LargeValue[] = [];

  constructor(
    readonly session: string,
    chat: Chat,
    readonly now: number,
  ) {
    this.chat = { ...chat };
  }

  /** Returns the record's number. The id is hashed, since a platform's ids can hold any characters. */
  add<Kind extends keyof Kinds>(kind: Kind, id: string, value: Kinds[Kind], tag = ""): number {
    const sequence = ++this.chat.counter;
    this.put.push({ session: this.session, kind, id: hash(id), sequence, tag, value });
    return sequence;
  }

  update(record: ChatRecord): void {
    this.put.push(record);
  }

  remove({ session, kind, id }: RecordKey): void {
    this.removed.push({ session, kind, id });
  }

  audit(entry: Omit<AuditEntry, "time">): void {
    this.add("audit", randomUUID(), { ...entry, time: this.now });
  }

  attach(part: Part): Attachment {
    const attachment = { attachment: shortId(), ...("data" in part ? this.setApart(part) : part) };
    this.add("attachment", attachment.attachment, attachment);
    return attachment;
  }

  /** Puts a reply in the outbox. */
  reply(text: string, replyToMessageId: string | undefined, parts: Attachment[] = []): void {
    const { now, chat } = this;
    const action = { id: randomUUID(), conversationId: chat.conversation.id, text, parts, replyToMessageId };
    this.add(
      "reply",
      action.id,
      { ...action, time: now, status: "pending", attempts: 0, dueAt: now },
      replyTag(this.session, "pending"),
    );
    chat.unsent++;
  }

  get change(): RecordsChange {
    return { state: { chat: this.chat }, values: this.values, records: { put: this.put, remove: this.removed } };
  }

  /** Returns `change` with the draft's changes added to it. */
  over(change: Change): Change {
    const { put = [], remove = [] } = change.records ?? {};
    return {
      ...change,
      state: { ...change.state, chat: this.chat },
      values: [...(change.values ?? []), ...this.values],
      records: { put: [...put, ...this.put], remove: [...remove, ...this.removed] },
    };
  }

  private setApart({ data, ...part }: MediaPart): Omit<MediaPart, "data"> & { media: Reference } {
    const id = hash(data);
    this.values.push({ id, data });
    return { ...part, media: { id, bytes: data.length } };
  }
}
