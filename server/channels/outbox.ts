/** Delivers a conversation's replies: at least once, in order, and from the process that owns its session. */

import { toMs } from "../../local/duration.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { firstBytes } from "../../protocol/text.ts";
import { amend } from "../session/configuring.ts";
import type { Clock } from "../session/environment.ts";
import { wholeValue } from "../session/reading.ts";
import type { Keyed } from "../session/receipts.ts";
import type { Session } from "../session/session.ts";
import type { ChatRecord } from "../store/records.ts";
import type { Change, Chat } from "../store/store.ts";
import { checkFeatures } from "./incoming.ts";
import { type ChannelAction, type ChannelOptions, type Part, type Sent, UndeliverableError } from "./plugin.ts";
import { type Attachment, Draft, excerpt, find, type Reply, replyTag } from "./records.ts";

const LONGEST_DELAY_MS = 5 * 60_000;
const SEND_TIMEOUT_MS = 30_000;
const REDELIVERED_AT_ONCE = 1000;

export class Outbox {
  private readonly attempts: number;
  private readonly firstDelayMs: number;

  /** @param stopping Ends every wait, and every send that heeds it. */
  constructor(
    private readonly options: ChannelOptions,
    private readonly stopping: AbortSignal,
  ) {
    this.attempts = options.delivery?.attempts ?? 15;
    this.firstDelayMs = toMs(options.delivery?.firstDelay ?? "1s", "channels.delivery.firstDelay");
  }

  /** Resolves when nothing waits. */
  async empty(session: Session): Promise<void> {
    const { store, clock } = session.environment;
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

      // Only the session's owner can store this, so no other process is sending it.
      const counted = { ...record, value: { ...record.value, attempts: attempts + 1 } };
      await session.ledger.commit(() => ({ records: { put: [counted] } }));
      await this.send(session, counted.value).then(
        (sent) => this.delivered(session, counted, sent?.transportMessageId),
        (error: unknown) => (this.stopping.aborted ? undefined : this.failed(session, counted, error)),
      );
    }
  }

  private async send(session: Session, { id, conversationId, text, parts, replyToMessageId }: Reply): Promise<Sent> {
    const name = session.ledger.state.chat?.plugin;
    const plugin = this.options.plugins.find((candidate) => candidate.id === name);
    if (!plugin) throw new UndeliverableError(`This server has no channel ${name}.`);
    checkFeatures(plugin, "send", { text, parts });
    const whole = await Promise.all(parts.map((part) => toPart(session, part)));
    const action: ChannelAction = { id, conversationId, text, parts: whole, replyToMessageId };

    const giveUp = new AbortController();
    const signal = AbortSignal.any([giveUp.signal, this.stopping]);
    const timedOut = sleep(session.environment.clock, SEND_TIMEOUT_MS, signal).then(() => {
      throw new Error(`There was no answer within ${SEND_TIMEOUT_MS / 1000} seconds.`);
    });
    const sending = (async () => plugin.send(action, { signal }))();
    return Promise.race([sending, timedOut]).finally(() => giveUp.abort());
  }

  private delivered(session: Session, record: ChatRecord<Reply>, platformId: unknown): Promise<void> {
    const transportMessageId = platformId === undefined || platformId === null ? undefined : String(platformId);
    return session.ledger.commit(() =>
      settle(session, record, { status: "sent", error: undefined, transportMessageId }, (draft) => {
        draft.chat.unsent--;
        draft.add("spoken", transportMessageId ?? record.value.id, excerpt(record.value.text));
      }),
    );
  }

  private failed(session: Session, record: ChatRecord<Reply>, cause: unknown): Promise<void> {
    const { attempts, text } = record.value;
    const error = firstBytes(messageOf(cause), 1000);
    session.environment.log.warn({ session: session.id, attempts, error }, "could not deliver a reply to its chat");
    const hopeless =
      cause instanceof UndeliverableError || (cause instanceof PierError && cause.code === "undeclared_part");
    if (!hopeless && attempts < this.attempts) {
      const delayMs = Math.min(this.firstDelayMs * 2 ** (attempts - 1), LONGEST_DELAY_MS) * (0.75 + Math.random() / 4);
      return session.ledger.commit(() =>
        settle(session, record, { error, dueAt: Math.round(session.environment.clock.now() + delayMs) }),
      );
    }

    const notice = `This reply could not be delivered to the chat: “${firstBytes(text, LIMITS.previewBytes)}” ${error}`;
    const giveUp = (): Change =>
      settle(session, record, { status: "failed", error }, ({ chat }) => {
        chat.unsent--;
        chat.undelivered++;
      });
    return session.admit(() => amend(session, { type: "notice", code: "undelivered", text: notice }, giveUp));
  }
}

/** Puts the replies that were given up on back in the outbox, in their old order and with their old ids. */
export function redeliver(session: Session, command: Keyed): Promise<void> {
  const { id, ledger, environment } = session;
  return session.change(command, (receipt) =>
    ledger.commit(async () => {
      if (!ledger.state.chat) throw new PierError("invalid_request", "This session is not a chat conversation.");
      const draft = new Draft(id, ledger.state.chat, environment.clock.now());
      const failed = await find(environment.store, {
        kind: "reply",
        tag: replyTag(id, "failed"),
        oldestFirst: true,
        limit: REDELIVERED_AT_ONCE,
      });
      for (const record of failed) draft.update(changed(record, { status: "pending", attempts: 0, dueAt: draft.now }));
      draft.chat.unsent += failed.length;
      draft.chat.undelivered -= failed.length;
      return draft.over({ receipt });
    }),
  );
}

function settle(
  { id, ledger, environment }: Session,
  record: ChatRecord<Reply>,
  changes: Partial<Reply>,
  more?: (draft: Draft) => void,
): Change {
  const draft = new Draft(id, ledger.state.chat as Chat, environment.clock.now());
  draft.update(changed(record, changes));
  more?.(draft);
  return draft.over();
}

function changed(record: ChatRecord<Reply>, changes: Partial<Reply>): ChatRecord<Reply> {
  const value = { ...record.value, ...changes };
  return { ...record, value, tag: replyTag(record.session, value.status) };
}

async function toPart({ id, environment }: Session, { attachment, ...part }: Attachment): Promise<Part> {
  if (!("media" in part)) return part;
  const { media, ...rest } = part;
  return { ...rest, data: await wholeValue(environment.store, id, media) };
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
