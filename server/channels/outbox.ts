/** Delivers a conversation's replies: at least once, in order, and from the process that owns its session. */

import { toMs } from "../../local/duration.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { firstBytes } from "../../protocol/text.ts";
import type { Clock } from "../common/clock.ts";
import type { Chat, ChatRecord, RecordsChange } from "../common/state.ts";
import { type Deps, type Session, wholeValue } from "../session/index.ts";
import { type Keyed, UNKEYED } from "../store/receipts.ts";
import { checkFeatures } from "./incoming.ts";
import { type ChannelAction, type ChannelOptions, type Part, type Sent, UndeliverableError } from "./plugin.ts";
import { type Attachment, Draft, excerpt, find, type Reply, replyTag } from "./records.ts";

const LONGEST_DELAY_MS = 5 * 60_000;
const SEND_TIMEOUT_MS = 30_000;
const REDELIVERED_AT_ONCE = 1000;

export class Outbox {
  private readonly attempts: number;
  private readonly firstDelayMs: number;

  /** @param stopping Aborts every wait, and every send whose plugin honours the signal. */
  constructor(
    private readonly options: ChannelOptions,
    private readonly deps: Deps,
    private readonly stopping: AbortSignal,
  ) {
    this.attempts = options.delivery?.attempts ?? 15;
    this.firstDelayMs = toMs(options.delivery?.firstDelay ?? "1s", "channels.delivery.firstDelay");
  }

  /** Sends the session's pending replies, and resolves when none is left. */
  async empty(session: Session): Promise<void> {
    const { store, clock } = this.deps;
    while (!this.stopping.aborted) {
      const [record] = await find(store, {
        kind: "reply",
        tag: replyTag(session.id, "pending"),
        oldestFirst: true,
        limit: 1,
      });
      if (!record) return;
      const { dueAt, attempts } = record.value;
      if (dueAt > clock.now()) await sleep(clock, Math.min(dueAt - clock.now(), LONGEST_DELAY_MS), this.stopping);
      if (this.stopping.aborted) return;

      // Only the session's owner can store the attempt, so no other process is sending this reply.
      const counted = { ...record, value: { ...record.value, attempts: attempts + 1 } };
      await session.storeRecords(() => ({ records: { put: [counted] } }));
      await this.send(session, counted.value).then(
        (sent) => this.delivered(session, counted, sent?.transportMessageId),
        (error: unknown) => (this.stopping.aborted ? undefined : this.failed(session, counted, error)),
      );
    }
  }

  private async send(session: Session, { id, conversationId, text, parts, replyToMessageId }: Reply): Promise<Sent> {
    const name = session.state.chat?.plugin;
    const plugin = this.options.plugins.find((candidate) => candidate.id === name);
    if (!plugin) throw new UndeliverableError(`This server has no channel ${name}.`);
    checkFeatures(plugin, "send", { text, parts });
    const whole = await Promise.all(parts.map((part) => toPart(this.deps, session.id, part)));
    const action: ChannelAction = { id, conversationId, text, parts: whole, replyToMessageId };

    const giveUp = new AbortController();
    const signal = AbortSignal.any([giveUp.signal, this.stopping]);
    const timedOut = sleep(this.deps.clock, SEND_TIMEOUT_MS, signal).then(() => {
      throw new Error(`There was no answer within ${SEND_TIMEOUT_MS / 1000} seconds.`);
    });
    const sending = (async () => plugin.send(action, { signal }))();
    return Promise.race([sending, timedOut]).finally(() => giveUp.abort());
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

  private async failed(session: Session, record: ChatRecord<Reply>, cause: unknown): Promise<void> {
    const { attempts, text } = record.value;
    const error = firstBytes(messageOf(cause), 1000);
    this.deps.log.warn({ session: session.id, attempts, error }, "could not deliver a reply to its chat");
    const hopeless =
      cause instanceof UndeliverableError || (cause instanceof PierError && cause.code === "undeclared_part");
    if (!hopeless && attempts < this.attempts) {
      const delayMs = Math.min(this.firstDelayMs * 2 ** (attempts - 1), LONGEST_DELAY_MS) * (0.75 + Math.random() / 4);
      return session.storeRecords(() =>
        this.settle(session, record, { error, dueAt: Math.round(this.deps.clock.now() + delayMs) }),
      );
    }

    const notice = `This reply could not be delivered to the chat: “${firstBytes(text, LIMITS.previewBytes)}” ${error}`;
    const giveUp = (): RecordsChange =>
      this.settle(session, record, { status: "failed", error }, ({ chat }) => {
        chat.unsent--;
        chat.undelivered++;
      });
    await session.admit(UNKEYED, async (admitted) => {
      await admitted.append([{ type: "notice", code: "undelivered", text: notice }], giveUp);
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

function sleep(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      cancel();
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = clock.after(signal.aborted ? 0 : ms, wake);
    signal.addEventListener("abort", wake);
  });
}
