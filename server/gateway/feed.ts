/** One consumer's hold on a session's raw events, and its way of waiting for what a command of its own sets off. */

import { PierError } from "../../protocol/errors.ts";
import type { Cancel } from "../session/environment.ts";
import type { Happening, Listener } from "../session/happenings.ts";
import type { Caller } from "./caller.ts";
import { call } from "./dispatch.ts";

/** Returns the outcome once a happening decides it. It may throw. */
export type Judge<Value> = (happening: Happening) => Value | undefined;

interface Wait {
  judge: Judge<unknown>;
  outcome: PromiseWithResolvers<unknown>;
}

export class Feed {
  private readonly withheld: Happening[] = [];
  private readonly waits = new Set<Wait>();
  /** How many reasons there are to withhold. */
  private pauses = 0;
  private cancel: Cancel | undefined;
  private ended: PierError | undefined;

  private constructor(
    readonly session: string,
    private readonly output: Listener,
  ) {}

  static async open(caller: Caller, session: string, output: Listener): Promise<Feed> {
    const feed = new Feed(session, output);
    feed.cancel = await call(caller, "listen", { session, listener: (happening) => feed.hear(happening) });
    return feed;
  }

  /** What a command sets off can come before its answer, so it is withheld until `begin` has said what to look for. */
  async during<Value>(begin: (withheld: readonly Happening[]) => Promise<Value>): Promise<Value> {
    this.pauses++;
    try {
      return await begin(this.withheld);
    } finally {
      this.resumeSoon();
    }
  }

  /** Whatever follows from the outcome at once is done before the next happening is passed on. */
  until<Value>(judge: Judge<Value>): Promise<Value> {
    const outcome = Promise.withResolvers<unknown>();
    if (this.ended) outcome.reject(this.ended);
    else this.waits.add({ judge, outcome });
    // The caller may come to it later.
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

  private hear(happening: Happening): void {
    if (this.pauses > 0) this.withheld.push(happening);
    else this.pass(happening);
  }

  private pass(happening: Happening): void {
    this.output(happening);
    if (happening.type === "over") this.close(new PierError(happening.code, happening.message));
    for (const wait of this.waits) {
      if (!decides(wait, happening)) continue;
      this.waits.delete(wait);
      this.pauses++;
      this.resumeSoon();
    }
  }

  private resumeSoon(): void {
    setImmediate(() => {
      this.pauses--;
      while (this.pauses === 0 && this.withheld[0]) this.pass(this.withheld.shift() as Happening);
    });
  }
}

function decides({ judge, outcome }: Wait, happening: Happening): boolean {
  try {
    const value = judge(happening);
    if (value === undefined) return false;
    outcome.resolve(value);
  } catch (error) {
    outcome.reject(error);
  }
  return true;
}
