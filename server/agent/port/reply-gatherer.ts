/**
 * Joins the pieces of a reply that the server would gather anyway, so that a token does not wake the server only to wait
 * there. Any other message sends what has been gathered first, so the order is kept.
 */

import { isDeepStrictEqual } from "node:util";
import { Coalescer, STANDARD_TIMERS } from "../../../local/coalescer.ts";
import type { LiveEvent } from "../../common/port/display.ts";
import type { FromAgent } from "../../common/port/from-agent.ts";

type Piece = Extract<LiveEvent, { type: "replyGrew" }>;

export class ReplyGatherer {
  private gathered: Piece | undefined;
  private readonly sending = new Coalescer(STANDARD_TIMERS, () => this.sendGathered());

  constructor(private readonly put: (message: FromAgent) => void) {}

  /** @param gatherMs How long a piece of a reply may wait. */
  send(message: FromAgent, gatherMs: number): void {
    const piece = message.type === "progress" && message.event.type === "replyGrew" ? message.event : undefined;
    if (piece && this.gathered && continues(piece, this.gathered)) {
      this.gathered.text += piece.text;
      return;
    }
    this.sending.flush();
    if (piece && gatherMs > 0) {
      this.gathered = { ...piece };
      this.sending.schedule(untilMultipleOf(gatherMs));
    } else {
      this.put(message);
    }
  }

  private sendGathered(): void {
    const { gathered } = this;
    this.gathered = undefined;
    if (gathered) this.put({ type: "progress", event: gathered });
  }
}

/** Agents that gather for the same time then send at the same moments, so their pieces cross the pipe in one write. */
function untilMultipleOf(ms: number): number {
  return ms - (Math.floor(STANDARD_TIMERS.now()) % ms);
}

/** A tool call's heading can change as its name arrives. */
function continues(later: Piece, earlier: Piece): boolean {
  return earlier.id === later.id && earlier.block === later.block && isDeepStrictEqual(earlier.heading, later.heading);
}
