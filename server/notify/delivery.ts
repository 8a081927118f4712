/** Sends one receiver's notifications of one session, in order. */

import { basename } from "node:path";
import { TIMING } from "../../protocol/limits.ts";
import type { EventType, PushMessage } from "../../protocol/notify.ts";
import { firstBytes } from "../../protocol/text.ts";
import type { Services } from "../commands/caller.ts";
import { sleep } from "../common/clock.ts";
import type { Look } from "../common/looking.ts";
import { OWNER_TOKEN, roleIn } from "../common/scope.ts";
import type { ChatRecord } from "../common/state.ts";
import { Attempts, DEFAULT_RETRIES } from "../outbox/attempts.ts";
import { postSigned, type Webhook } from "../outbox/signed-post.ts";
import type { Session } from "../session/index.ts";
import { dequeue, type Notification, oldestFor, WEBHOOK } from "./records.ts";
import { LIFETIME_MS, type WebPush } from "./web-push.ts";

/** How often a push that is held back is checked, while its receiver may be looking at the session. */
const RECHECK_MS = 1000;

/** Fewer, since each attempt costs two writes, and a guest can choose to fail them all. */
const GUEST_RETRIES = { attempts: 5, firstDelayMs: 30_000 };

/** Well within the 4 KB of a push, even if JSON escapes every character. */
const TITLE_BYTES = 200;

const HEADLINES: Record<EventType, string> = {
  waiting: "Needs your answer",
  finished: "Finished",
  failed: "Failed",
  capped: "Stopped at its spending cap",
};

type Attention = "seen" | "present" | "away";

type Send = (signal: AbortSignal) => Promise<unknown>;

export class Delivery {
  private readonly attempts: Attempts;
  private readonly guestsAttempts: Attempts;

  constructor(
    private readonly services: Services,
    private readonly push: WebPush,
    private readonly webhook: Webhook | undefined,
    private readonly stopping: AbortSignal,
  ) {
    this.attempts = new Attempts(services.clock, DEFAULT_RETRIES, stopping);
    this.guestsAttempts = new Attempts(services.clock, GUEST_RETRIES, stopping);
  }

  /** Resolves when nothing is left. The session is not kept in memory between two attempts. */
  async empty(id: string, receiver: string): Promise<void> {
    const { store, sessions, clock } = this.services;
    while (!this.stopping.aborted) {
      const next = await oldestFor(store, id, receiver);
      if (!next) return;
      await this.attempts.untilDue(next.value);
      while (!this.stopping.aborted && this.attentionTo(next) === "present")
        await sleep(clock, RECHECK_MS, this.stopping);
      if (this.stopping.aborted) return;

      await sessions.use(id, async (session) => {
        // Another node may have owned the session during the wait.
        const current = await oldestFor(store, id, receiver);
        if (current?.id === next.id && current.value.attempts === next.value.attempts)
          await this.attempt(session, next);
      });
    }
  }

  private async attempt(session: Session, record: ChatRecord<Notification>): Promise<void> {
    const send = await this.senderOf(session, record);
    const attempts = personOf(record.value) === null ? this.attempts : this.guestsAttempts;
    const outcome = send && (await attempts.make(session, record, send));
    if (outcome?.type === "stopped") return;
    if (outcome && outcome.type !== "sent") {
      const fields = { session: session.id, receiver: record.value.receiver, error: outcome.error };
      this.services.log.warn(
        fields,
        outcome.type === "later" ? "could not send a notification yet" : "gave up on a notification",
      );
    }
    if (outcome?.type !== "later") return session.storeRecords((state) => dequeue(state, record));
    const postponed = { ...record, value: { ...outcome.record.value, dueAt: outcome.dueAt } };
    await session.storeRecords(() => ({ records: { put: [postponed] }, background: true }));
  }

  /** Undefined if the notification is no longer to be sent. */
  private async senderOf(session: Session, record: ChatRecord<Notification>): Promise<Send | undefined> {
    const { webhook, push, services } = this;
    const { receiver, time, interrupted } = record.value;
    if (interrupted && session.state.paused !== "interrupted") return undefined;
    if (services.clock.now() - time > LIFETIME_MS) return undefined;
    if (receiver === WEBHOOK)
      return webhook && ((signal) => postSigned(webhook, this.toPost(session, record.value), signal));

    if (isOutdated(session, record.value) || this.attentionTo(record) === "seen") return undefined;
    const [subscription] = await push.subscriptionsTo(session.id, receiver);
    if (!subscription) return undefined;
    const waiting = await this.countWaiting(session.id, record.value);
    const message = { ...this.toPush(session, record.value, subscription.withText), waiting };
    return (signal) => push.send(subscription, message, signal);
  }

  /** Counts only the receiver's own sessions, and those that are shared with them by name. */
  private async countWaiting(session: string, { link, user }: Notification): Promise<number> {
    const { sessions, store } = this.services;
    if (link !== null) return Number(sessions.waitingAnywhere.includes(session));
    const scope = { owners: [user ?? OWNER_TOKEN], sharedWith: user ?? undefined };
    const waiting = await store.sharing(sessions.waitingAnywhere);
    return [...waiting.values()].filter((sharing) => roleIn(sharing, scope)).length;
  }

  /**
   * A page that shows the session does not prove that anybody is in front of it. So a push is held back until its
   * receiver gives a sign of having seen the event, and is sent if the look ends without one.
   */
  private attentionTo({ session, value }: ChatRecord<Notification>): Attention {
    const { looking, clock } = this.services;
    const looks = value.receiver === WEBHOOK ? [] : looking.looksAt(session, personOf(value));
    // A screen that locks itself counts as leaving too, so leaving is no sign of having seen what needs an action.
    const hasSeen = ({ activeAt, leftAt = 0 }: Look): boolean =>
      activeAt > value.time || (value.type === "finished" && leftAt > value.time);
    const isPresent = ({ activeAt, leftAt }: Look): boolean =>
      leftAt === undefined && clock.now() < activeAt + TIMING.lookingMs;
    if (looks.some(hasSeen)) return "seen";
    return looks.some(isPresent) ? "present" : "away";
  }

  private toPush(session: Session, { type, time, text }: Notification, withText = false): Omit<PushMessage, "waiting"> {
    const { name, preview, cwd } = session.read().snapshot;
    // The preview is the start of the first prompt.
    const title = name || (withText && preview) || `Session in ${basename(cwd)}`;
    const body = withText && text ? `${HEADLINES[type]}: ${text}` : HEADLINES[type];
    return { type, session: session.id, title: firstBytes(title, TITLE_BYTES), body, time };
  }

  private toPost(session: Session, { id, type, time }: Notification): { id: string } & Record<string, unknown> {
    const { name, cwd } = session.read().snapshot;
    const { base } = this.services;
    const url = base && `${base}/#${new URLSearchParams({ session: session.id })}`;
    return { id, type, time, session: session.id, name, cwd, url };
  }
}

/** A push shows how a session stands, so it is dropped once that has changed. A webhook gets every event. */
function isOutdated(session: Session, { type, receiver }: Notification): boolean {
  const { dialogs, run } = session.read().snapshot;
  const isReplaced = (session.state.notifications?.unsent[receiver] ?? 0) > 1;
  return isReplaced || (type === "waiting" ? dialogs.length === 0 : run !== null);
}

/** Null for the owner token, and for the webhook. */
function personOf({ link, user }: Notification): string | null {
  return link ?? user ?? null;
}
