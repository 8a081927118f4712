/** The turns that an editor has started. A turn lasts from a `session/prompt` request until its response. */

import type { StopReason } from "@agentclientprotocol/sdk";
import type { Item, Session } from "../../index.ts";
import { untilView } from "../waiting.ts";
import { Turn } from "./turn.ts";

/** The JSON-RPC error code that the SDK gives as the reason when an editor sends `$/cancel_request`. */
const REQUEST_CANCELLED = -32800;

export class Turns {
  private readonly open = new Set<Turn>();
  /** For each prompt that the editor has sent, its id once the server has answered, or undefined if it was refused. */
  private readonly prompts: Promise<string | undefined>[] = [];
  /** Resolves when the cancelled turns have been stopped on the server, which can be long after their responses. */
  private stopping: Promise<unknown> = Promise.resolve();

  /** @param catchUp Resolves once the editor has been sent all that the view shows. */
  constructor(
    private readonly session: Session,
    private readonly catchUp: () => Promise<void>,
  ) {}

  /** Whether the newest work in the transcript belongs to a turn that the editor is waiting on. */
  get leading(): boolean {
    return [...this.open].some((turn) => turn.leading);
  }

  get cancelling(): boolean {
    return [...this.open].some((turn) => turn.cancelled);
  }

  /** Whether the editor sent this prompt, and so shows it already. An item can arrive before its prompt's id does. */
  async sent(item: Item): Promise<boolean> {
    return item.replaces !== undefined && (await Promise.all(this.prompts)).includes(item.replaces);
  }

  /** @param signal Cancels this turn alone. */
  async take(signal: AbortSignal, work: (turn: Turn) => Promise<StopReason>): Promise<StopReason> {
    const turn = new Turn(this.session, this.catchUp, (id) => this.prompts.push(id));
    // The SDK also aborts a request's signal when the editor exits, and the run must go on then.
    const cancelIfAsked = (): void => {
      if (signal.reason?.code === REQUEST_CANCELLED) this.stop(turn);
    };
    signal.addEventListener("abort", cancelIfAsked);
    this.open.add(turn);
    try {
      // An earlier turn's abort must reach the server first, or it would pause the queue with this prompt in it.
      const finished = this.stopping.then(() => work(turn));
      const reason = await Promise.race([finished, turn.cancellation]);
      if (!turn.cancelled) return reason;
    } catch (error) {
      if (!turn.cancelled) throw error;
    } finally {
      if (turn.cancelled) await this.windDown();
      this.open.delete(turn);
    }
    return "cancelled";
  }

  /** Cancels the editor's own turns, and leaves other people's runs alone. Resolves when the server has stopped them. */
  async cancel(): Promise<void> {
    for (const turn of this.open) this.stop(turn);
    await this.stopping;
  }

  private stop(turn: Turn): void {
    if (!turn.cancelled) this.stopping = Promise.all([this.stopping, turn.cancel()]);
  }

  /** Sends a cancelled turn's last updates before its response. If the server is out of reach, does not wait for it. */
  private async windDown(): Promise<void> {
    let over = false;
    const offline = untilView(this.session, ({ confirmed }) => over || !confirmed).catch(() => {});
    await Promise.race([this.stopping.then(this.catchUp), offline]);
    over = true;
  }
}
