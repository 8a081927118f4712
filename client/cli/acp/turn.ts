/** One prompt or command from the editor: sends it, works out how it ended, and stops it if it is cancelled. */

import type { StopReason } from "@agentclientprotocol/sdk";
import { messageOf } from "../../../protocol/errors.ts";
import { type Exchange, exchangeOf, failureIn, whyStillQueued } from "../../../protocol/outcome.ts";
import { type Item, PierError, type Session, type View } from "../../index.ts";
import { isWaiting, RemovalWatch } from "../removal.ts";
import { warn } from "../terminal.ts";
import { isUnbroken, untilView } from "../waiting.ts";
import type { Prompt } from "./content.ts";

export class Turn {
  cancelled = false;
  private readonly cancelling = Promise.withResolvers<StopReason>();
  /** Resolves with the prompt's id, or with undefined if the server refused the prompt. */
  private submission: Promise<string | undefined> | undefined;
  private promptId: string | undefined;
  private removed = false;
  private runsCommand = false;

  constructor(
    private readonly session: Session,
    private readonly catchUp: () => Promise<void>,
    private readonly onSubmit: (id: Promise<string | undefined>) => void,
  ) {}

  /** Resolves when the turn is cancelled. */
  get cancellation(): Promise<StopReason> {
    return this.cancelling.promise;
  }

  /** Whether the agent has taken the prompt, and no later prompt has started a run. */
  get leading(): boolean {
    return this.promptId !== undefined && exchangeOf(this.session.view.items, this.promptId)?.over === false;
  }

  /** Throws if the run fails. */
  async prompt({ text, images, files }: Prompt): Promise<StopReason> {
    const { session } = this;
    if (!(await this.untilConnected())) return "cancelled";
    const start = session.view.head;
    // Sent as a follow-up, so that the prompt waits its turn if somebody else's run is in progress.
    const sending = session.followUp(text, { images, files });
    this.submission = sending.then(
      ({ id }) => id,
      () => undefined,
    );
    this.onSubmit(this.submission);
    const { id } = await sending;
    this.promptId = id;

    const removal = new RemovalWatch(id);
    await untilView(session, (view) => {
      this.removed = removal.isRemoved(view);
      return this.removed || isOver(view, id);
    });
    await this.catchUp();
    if (this.removed) return "cancelled";
    const { items, queue, paused } = session.view;
    if (queue.some((entry) => entry.id === id)) throw new Error(whyStillQueued(items, paused));
    // The prompt has no item if an extension's input hook handled it.
    const since = items.slice(items.findIndex((item) => item.id === start) + 1);
    const exchange = exchangeOf(items, id) ?? { items: since, over: true, command: true };
    return stopReasonOf(exchange, paused === "interrupted");
  }

  async command(run: () => Promise<void>): Promise<StopReason> {
    if (!(await this.untilConnected())) return "cancelled";
    // During somebody else's run, a command starts no run of its own, so there is nothing for a cancel to stop.
    this.runsCommand = this.session.view.run === null;
    await run();
    await this.catchUp();
    return "end_turn";
  }

  /** Resolves once the turn's work has ended on the server. Never rejects. */
  async cancel(): Promise<void> {
    this.cancelled = true;
    this.cancelling.resolve("cancelled");
    try {
      await this.stop();
    } catch (error) {
      if (!this.session.error) warn(`could not stop the run: ${messageOf(error)}`);
    }
  }

  /** Nothing is sent during an outage, so a turn that is cancelled meanwhile never runs. Returns false for such a turn. */
  private async untilConnected(): Promise<boolean> {
    await untilView(this.session, ({ confirmed }) => confirmed);
    return !this.cancelled;
  }

  private async stop(): Promise<void> {
    const { session } = this;
    const id = await this.submission;
    if (id === undefined && !this.runsCommand) return;
    await untilView(session, (view) => view.confirmed && isUnbroken(view));
    if (id !== undefined) {
      if (await this.unqueue(id)) return;
      // Until the view shows where the prompt has gone, the run that it shows may be somebody else's.
      await untilView(session, (view) => !isWaiting(view, id) || isOver(view, id));
      if (this.removed || isOver(session.view, id) || isNextStarting(session.view, id)) return;
    }
    const { run } = session.view;
    await session.abort();
    if (run !== null) await untilView(session, (view) => view.run !== run);
  }

  /** Returns false if the prompt is no longer waiting in the queue. */
  private async unqueue(id: string): Promise<boolean> {
    if (!isWaiting(this.session.view, id)) return false;
    try {
      await this.session.removeQueued(id);
      return true;
    } catch (error) {
      if (error instanceof PierError && (error.code === "busy" || error.code === "not_found")) return false;
      throw error;
    }
  }
}

/** Whether the session has come to rest, or has gone on from this prompt to another. */
function isOver(view: View, prompt: string): boolean {
  if (!view.confirmed || !isUnbroken(view)) return false;
  if (view.phase === "idle" && (view.queue.length === 0 || view.paused !== null)) return true;
  return exchangeOf(view.items, prompt)?.over ?? false;
}

/** Whether the prompt has been answered, and the agent has somebody else's, which has no item yet. */
function isNextStarting({ items, queue }: View, prompt: string): boolean {
  const last = exchangeOf(items, prompt)?.items.findLast(({ kind }) => kind === "assistant" || kind === "tool");
  const isAnswered = last?.kind === "assistant" && last.stopReason !== "toolUse";
  return isAnswered && queue.some(({ handed }) => handed);
}

function stopReasonOf(exchange: Exchange, resumable: boolean): StopReason {
  const failure = failureIn(exchange);
  if (failure === null) return "end_turn";
  if (exchange.items.some(isStopNotice)) return "cancelled";
  const reply = exchange.items.findLast((item) => item.kind === "assistant");
  if (reply?.stopReason === "length") return "max_tokens";
  throw new Error(resumable ? "The run was interrupted. Send /resume to finish it." : failure);
}

function isStopNotice(item: Item): boolean {
  return item.kind === "notice" && item.code === "aborted";
}
