/** Stores a notification together with the event that it tells of, and has it sent by the session's owner. */

import type { Item } from "../../protocol/items.ts";
import type { Services } from "../commands/caller.ts";
import { settlesWithin } from "../common/clock.ts";
import type { Change, RecordsChange, SessionState } from "../common/state.ts";
import { LAST_SENDS_MS, Senders } from "../outbox/senders.ts";
import type { Webhook } from "../outbox/signed-post.ts";
import type { BeforeCommit, LiveStatus, Session, SessionHooks } from "../session/index.ts";
import { Delivery } from "./delivery.ts";
import { endingIn, endingOfTurn, type News, waitingFor } from "./events.ts";
import { enqueue, type Receiver, WEBHOOK } from "./records.ts";
import { WebPush } from "./web-push.ts";

/** How long the news of an interruption waits, in case the run is resumed. */
const RESUME_WAIT_MS = 15_000;

export interface NotifierOptions {
  webhook: Webhook | undefined;
  /** Whether a run that was interrupted can go on by itself, on another node or with `--resume-within`. */
  resumes: boolean;
}

export class Notifier implements Partial<SessionHooks> {
  readonly push: WebPush;
  private readonly senders: Senders;
  private readonly delivery: Delivery;
  /** For each session that is at work, the id of its last turn when the work began. */
  private readonly turnsAtStart = new Map<string, string | undefined>();
  private started = false;

  constructor(
    private readonly services: Services,
    private readonly options: NotifierOptions,
  ) {
    this.push = new WebPush(services);
    this.senders = new Senders(services, "could not go on sending notifications");
    this.delivery = new Delivery(services, this.push, options.webhook, this.senders.stopping);
  }

  /** Begins to send, starting with what an earlier process left. */
  start(): void {
    const { store } = this.services;
    this.started = true;
    this.senders.run("start", async () => {
      for (const id of await store.running()) {
        const stored = await store.read(id);
        if (stored) this.stateChanged(id, stored.state);
      }
    });
  }

  stop(): void {
    this.senders.stop();
  }

  async beforeCommit(before: BeforeCommit, change: Change): Promise<Change> {
    const { id } = before.session;
    if (!before.state.run && change.state?.run) this.turnsAtStart.set(id, before.recent.lastTurn()?.id);
    if (!before.state.run || change.state?.run !== null) return change;

    const event = endingIn(before, change, this.takeTurnAtStart(id));
    if (!event) return change;
    const { state, records } = await this.changeFor(id, before.state, event);
    const put = [...(change.records?.put ?? []), ...(records?.put ?? [])];
    return { ...change, state: { ...change.state, ...state }, records: { ...change.records, put } };
  }

  /** Dialogs and a terminal's runs are not stored, so their events get a commit of their own. */
  statusChanged(id: string, before: LiveStatus, now: LiveStatus): void {
    if (now.waiting && !before.waiting) this.storeEvent(id, firstDialogOf);
    if (now.runsInTerminal === before.runsInTerminal) return;
    this.storeEvent(id, (session) => {
      if (!now.runsInTerminal) return terminalsEnding(session, this.takeTurnAtStart(id));
      this.turnsAtStart.set(id, lastTurnOf(session)?.id);
      return undefined;
    });
  }

  stateChanged(id: string, { notifications }: SessionState): void {
    if (!this.started) return;
    for (const receiver of Object.keys(notifications?.unsent ?? {})) {
      // Each receiver has a queue of its own, so that one that is down holds up no other.
      this.senders.run(`${id} ${receiver}`, () => this.delivery.empty(id, receiver));
    }
  }

  async beforeRelease(id: string, deadline: Promise<void>): Promise<void> {
    const { clock, sessions } = this.services;
    const unsent = await sessions.use(id, ({ state }) => Object.keys(state.notifications?.unsent ?? {}));
    const sent = Promise.all(unsent.map((receiver) => this.senders.done(`${id} ${receiver}`)));
    if (unsent.length > 0) await settlesWithin(clock, LAST_SENDS_MS, Promise.race([sent, deadline]));
  }

  private takeTurnAtStart(session: string): string | undefined {
    const turn = this.turnsAtStart.get(session);
    this.turnsAtStart.delete(session);
    return turn;
  }

  private storeEvent(id: string, eventOf: (session: Session) => News | undefined): void {
    const { sessions, log } = this.services;
    const store = async (session: Session): Promise<void> => {
      const event = eventOf(session);
      if (!event || (await this.receiversOf(id)).length === 0) return;
      await session.storeRecords((state) => this.changeFor(id, state, event));
    };
    sessions.use(id, store).catch((err: unknown) => log.warn({ session: id, err }, "could not store a notification"));
  }

  private async changeFor(id: string, state: SessionState, event: News): Promise<RecordsChange> {
    const receivers = await this.receiversOf(id);
    if (receivers.length === 0) return {};
    const time = this.services.clock.now();
    const dueAt = event.interrupted && this.options.resumes ? time + RESUME_WAIT_MS : time;
    return enqueue({ id, state }, event, receivers, { time, dueAt });
  }

  private async receiversOf(session: string): Promise<Receiver[]> {
    const subscriptions = await this.push.subscriptionsTo(session);
    return this.options.webhook ? [...subscriptions, { id: WEBHOOK, link: null }] : subscriptions;
  }
}

function firstDialogOf(session: Session): News | undefined {
  const [dialog] = session.read().snapshot.dialogs;
  return dialog && waitingFor(dialog);
}

function terminalsEnding(session: Session, turnAtStart: string | undefined): News | undefined {
  const { queue, paused } = session.read().snapshot;
  return queue.length > 0 && !paused ? undefined : endingOfTurn(lastTurnOf(session), turnAtStart);
}

function lastTurnOf(session: Session): Item | undefined {
  return session.read().items.findLast(({ kind }) => kind === "user" || kind === "assistant" || kind === "tool");
}
