/** Delivers a conversation's replies: at least once, in order, and from the process that owns its session. */

import { toMs } from "../../local/duration.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { firstBytes } from "../../protocol/text.ts";
import type { Chat, ChatRecord, RecordsChange } from "../common/state.ts";
import { Attempts, DEFAULT_RETRIES } from "../outbox/attempts.ts";
import { UndeliverableError } from "../outbox/errors.ts";
import { type Deps, type Session, wholeValue } from "../session/index.ts";
import { type Keyed, UNKEYED } from "../store/receipts.ts";
import { checkFeatures } from "./incoming.ts";
import type { ChannelAction, ChannelOptions, Part, Sent } from "./plugin.ts";
import { type Attachment, Draft, excerpt, find, type Reply, replyTag } from "./records.ts";

const REDELIVERED_AT_ONCE = 1000;

export class Outbox {
  private readonly attempts: Attempts;

  constructor(
    private readonly options: ChannelOptions,
    private readonly deps: Deps,
    private readonly stopping: AbortSignal,
  ) {
    const { attempts = DEFAULT_RETRIES.attempts, firstDelay = DEFAULT_RETRIES.firstDelayMs } = options.delivery ?? {};
    const firstDelayMs = toMs(firstDelay, "channels.delivery.firstDelay");
    this.attempts = new Attempts(deps.clock, { attempts, firstDelayMs }, stopping);
  }

  /** Sends the session's pending replies, and resolves when none is left. */
  async empty(session: Session): Promise<void> {
    while (!this.stopping.aborted) {
      const [pending] = await find(this.deps.store, {
        kind: "reply",
        tag: replyTag(session.id, "pending"),
        oldestFirst: true,
        limit: 1,
      });
      if (!pending) return;
      await this.attempts.untilDue(pending.value);
      if (!this.stopping.aborted) await this.attempt(session, pending);
    }
  }

  private async attempt(session: Session, pending: ChatRecord<Reply>): Promise<void> {
    const outcome = await this.attempts.make(session, pending, (signal) => this.send(session, pending.value, signal));
    if (outcome.type === "stopped") return;
    const { record } = outcome;
    if (outcome.type === "sent") return this.delivered(session, record, outcome.answer?.transportMessageId);

    const { error } = outcome;
    const { attempts } = record.value;
    this.deps.log.warn({ session: session.id, attempts, error }, "could not deliver a reply to its chat");
    if (outcome.type === "failed") return this.giveUp(session, record, error);
    await session.storeRecords(() => this.settle(session, record, { error, dueAt: outcome.dueAt }));
  }

  private async send(session: Session, reply: Reply, signal: AbortSignal): Promise<Sent> {
    const { id, conversationId, text, parts, replyToMessageId } = reply;
    const name = session.state.chat?.plugin;
    const plugin = this.options.plugins.find((candidate) => candidate.id === name);
    if (!plugin) throw new UndeliverableError(`This server has no channel ${name}.`);
    try {
      checkFeatures(plugin, "send", { text, parts });
    } catch (error) {
      throw new UndeliverableError(messageOf(error));
    }
    const whole = await Promise.all(parts.map((part) => toPart(this.deps, session.id, part)));
    const action: ChannelAction = { id, conversationId, text, parts: whole, replyToMessageId };
    return plugin.send(action, { signal });
  }

  private delivered(session: Session, record: ChatRecord<Reply>, platformId: unknown): Promise<void> {
    const transportMessageId = platformId === undefined || platformId === null ? undefined : String(platformId);
    return session.storeRecords(() =>
      this.settle(session, record, { status: "sent", error: undefined, transportMessageId }, (draft) => {
        draft.chat.unsent--;
        draft.add("spoken", transportMessageId ?? record.value.id, excerpt(record.value.text));
      }),
    );
  }

  private async giveUp(session: Session, record: ChatRecord<Reply>, error: string): Promise<void> {
    const { text } = record.value;
    const notice = `This reply could not be delivered to the chat: “${firstBytes(text, LIMITS.previewBytes)}” ${error}`;
    const change = (): RecordsChange =>
      this.settle(session, record, { status: "failed", error }, ({ chat }) => {
        chat.unsent--;
        chat.undelivered++;
      });
    await session.admit(UNKEYED, async (admitted) => {
      await admitted.append([{ type: "notice", code: "undelivered", text: notice }], change);
    });
  }

  private settle(
    { id, state }: Session,
    record: ChatRecord<Reply>,
    changes: Partial<Reply>,
    more?: (draft: Draft) => void,
  ): RecordsChange {
    const draft = new Draft(id, state.chat as Chat, this.deps.clock.now());
    draft.update(changed(record, changes));
    more?.(draft);
    return draft.change;
  }
}

/** Puts the replies that were given up on back in the outbox, in their old order and with their old ids. */
export async function redeliver(deps: Deps, session: Session, command: Keyed): Promise<void> {
  const { id } = session;
  await session.admit(command, async (admitted) => {
    await admitted.commit(async () => {
      const { chat } = admitted.state;
      if (!chat) throw new PierError("invalid_request", "This session is not a chat conversation.");
      const draft = new Draft(id, chat, deps.clock.now());
      const failed = await find(deps.store, {
        kind: "reply",
        tag: replyTag(id, "failed"),
        oldestFirst: true,
        limit: REDELIVERED_AT_ONCE,
      });
      for (const record of failed) draft.update(changed(record, { status: "pending", attempts: 0, dueAt: draft.now }));
      draft.chat.unsent += failed.length;
      draft.chat.undelivered -= failed.length;
      return draft.over({ receipt: admitted.receipt() });
    });
  });
}

function changed(record: ChatRecord<Reply>, changes: Partial<Reply>): ChatRecord<Reply> {
  const value = { ...record.value, ...changes };
  return { ...record, value, tag: replyTag(record.session, value.status) };
}

async function toPart(deps: Deps, id: string, { attachment, ...part }: Attachment): Promise<Part> {
  if (!("media" in part)) return part;
  const { media, ...rest } = part;
  return { ...rest, data: await wholeValue(deps.store, id, media) };
}
