/** Handles a client's messages a few at a time, so that a client that sends many at once cannot block the thread. */

import pLimit from "p-limit";
import { nextTurn } from "../../common/clock.ts";

/** Work is counted in small messages. This many are handled in one turn of the event loop. */
const MESSAGES_PER_TURN = 64;
/** Every this many bytes count as one more message, since each byte may be a value to decode and to check. */
const BYTES_PER_MESSAGE = 128;
/** ws has just spent time receiving a message this long, so Pier handles it in a later turn of the event loop. */
const LONG_BYTES = 256 * 1024;

/** Long messages take turns across all sockets, since those that arrive together would otherwise share one turn. */
const longTurns = pLimit(1);

export interface Pausable {
  pause(): void;
  resume(): void;
}

/** Handles one message at each step, and yields its size. */
export type Steps = Iterator<number, void>;

export class Receiver {
  private readonly waiting: Steps[] = [];
  private spent = 0;
  private paused = false;
  private hasLongMessage = false;

  constructor(private readonly socket: Pausable) {}

  /** @param bytes The size of the WebSocket message that the steps will read. */
  add(steps: Steps, bytes: number): void {
    this.waiting.push(steps);
    if (bytes > LONG_BYTES) {
      this.spent = MESSAGES_PER_TURN;
      this.hasLongMessage = true;
    }
    if (!this.paused) this.run();
  }

  private run(): void {
    while (this.waiting[0] && this.spent < MESSAGES_PER_TURN) {
      const { done, value } = this.waiting[0].next();
      if (done) this.waiting.shift();
      this.spent += 1 + (value ?? 0) / BYTES_PER_MESSAGE;
    }
    const behind = this.waiting.length > 0;
    if (behind && !this.paused) this.socket.pause();
    if (!behind && this.paused) this.socket.resume();
    this.paused = behind;
    this.hasLongMessage &&= behind;
    if (!behind) return;
    const turn = this.hasLongMessage ? longTurns(nextTurn) : nextTurn();
    void turn.then(() => {
      this.spent = 0;
      this.run();
    });
  }
}
