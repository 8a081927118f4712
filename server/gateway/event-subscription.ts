/** One consumer's subscription to a session's raw events. It can also wait for the events that a command causes. */

import { PierError } from "../../protocol/errors.ts";
import type { Caller } from "../commands/caller.ts";
import { call } from "../commands/dispatch.ts";
import type { Cancel } from "../common/clock.ts";
import type { Listener, SessionEvent } from "../common/session-events.ts";

/** Returns the outcome once an event decides it. It may throw. */
export type Matcher<Value> = (event: SessionEvent) => Value | undefined;

interface Wait {
  match: Matcher<unknown>;
  outcome: PromiseWithResolvers<unknown>;
}

export class EventSubscription {
  private readonly withheld: SessionEvent[] = [];
  private readonly waits = new Set<Wait>();
  /** Events are withheld while this count is above zero. */
  private pauses = 0;
  private cancel: Cancel | undefined;
  private ended: PierError | undefined;

  private constructor(
    readonly session: string,
    private readonly output: Listener,
  ) {}

  static async open(caller: Caller, session: string, output: Listener): Promise<EventSubscription> {
    const subscription = new EventSubscription(session, output);
    subscription.cancel = await call(caller, "listen", { session, listener: (event) => subscription.onEvent(event) });
    return subscription;
  }

  /** A command's events can arrive before its answer, so events are withheld until `begin` has set up its waits. */
  async during<Value>(begin: (withheld: readonly SessionEvent[]) => Promise<Value>): Promise<Value> {
    this.pauses++;
    try {
      return await begin(this.withheld);
    } finally {
      this.resumeSoon();
    }
  }

  /** Resolves when `match` returns a value. The code that awaits this runs before the next event is passed on. */
  until<Value>(match: Matcher<Value>): Promise<Value> {
    const outcome = Promise.withResolvers<unknown>();
    if (this.ended) outcome.reject(this.ended);
    else this.waits.add({ match, outcome });
    // The caller may await the promise only later, and a rejection before then must not count as unhandled.
    outcome.promise.catch(() => {});
    return outcome.promise as Promise<Value>;
  }

  close(reason = new PierError("closed", "The connection left the session before this was over.")): void {
    this.ended ??= reason;
    this.cancel?.();
    this.withheld.length = 0;
    for (const { outcome } of this.waits) outcome.reject(reason);
    this.waits.clear();
  }

  private onEvent(event: SessionEvent): void {
    if (this.pauses > 0) this.withheld.push(event);
    else this.pass(event);
  }

  private pass(event: SessionEvent): void {
    this.output(event);
    if (event.type === "over") this.close(new PierError(event.code, event.message));
    for (const wait of this.waits) {
      if (!decides(wait, event)) continue;
      this.waits.delete(wait);
      this.pauses++;
      this.resumeSoon();
    }
  }

  private resumeSoon(): void {
    setImmediate(() => {
      this.pauses--;
      while (this.pauses === 0 && this.withheld[0]) this.pass(this.withheld.shift() as SessionEvent);
    });
  }
}

function decides({ match, outcome }: Wait, event: SessionEvent): boolean {
  try {
    const value = match(event);
    if (value === undefined) return false;
    outcome.resolve(value);
  } catch (error) {
    outcome.reject(error);
  }
  return true;
}
