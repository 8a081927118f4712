/**
 * Joins the pieces of a reply that the server would gather anyway, so that a token does not wake the server only to wait
 * there. Any other message sends what has been gathered first, so the order is kept.
 */

import { isDeepStrictEqual } from "node:util";
import type { LiveEvent } from "../../common/port/display.ts";
import type { FromAgent } from "../../common/port/from-agent.ts";

type Piece = Extract<LiveEvent, { type: "replyGrew" }>;

/**
 * The gatherers that hold a piece, by their gathering time. They share one timer, so that their pieces cross the pipe in
 * one write. Separate timers for the same moment would go off a few milliseconds apart.
 */
const waiting = new Map<number, Set<ReplyGatherer>>();

export class ReplyGatherer {
  private gathered: Piece | undefined;

  constructor(private readonly put: (message: FromAgent) => void) {}

  /** @param gatherMs How long a piece of a reply may wait. */
  send(message: FromAgent, gatherMs: number): void {
    const piece = message.type === "progress" && message.event.type === "replyGrew" ? message.event : undefined;
    if (piece && this.gathered && continues(piece, this.gathered)) {
      this.gathered.text += piece.text;
      return;
    }
    this.flush();
    if (piece && gatherMs > 0) {
      this.gathered = { ...piece };
      (waiting.get(gatherMs) ?? startWaiting(gatherMs)).add(this);
    } else {
      this.put(message);
    }
  }

  flush(): void {
    const { gathered } = this;
    this.gathered = undefined;
    if (gathered) this.put({ type: "progress", event: gathered });
  }
}

/** The wait ends at the next multiple of `ms`, so a steady stream is sent once in each `ms`. */
function startWaiting(ms: number): Set<ReplyGatherer> {
  const gatherers = new Set<ReplyGatherer>();
  waiting.set(ms, gatherers);
  const flushAll = (): void => {
    waiting.delete(ms);
    for (const gatherer of gatherers) gatherer.flush();
  };
  setTimeout(flushAll, ms - (Math.floor(performance.now()) % ms));
  return gatherers;
}

/** A tool call's heading can change as its name arrives. */
function continues(later: Piece, earlier: Piece): boolean {
  return earlier.id === later.id && earlier.block === later.block && isDeepStrictEqual(earlier.heading, later.heading);
}
