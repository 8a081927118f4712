/** Everything outside that a session uses. It is handed in, so that a simulation can stand in for any of it. */

import { randomBytes } from "node:crypto";
import type { Approvals } from "../../protocol/snapshot.ts";
import type { Change, Store } from "../store/store.ts";
import type { Agents } from "./agent.ts";
import type { Ledger } from "./ledger.ts";

export type Cancel = () => void;

export interface Clock {
  now(): number;
  after(ms: number, action: () => void): Cancel;
}

export interface Log {
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

export interface Meter {
  count(what: "runs" | "resyncs"): void;
  wrote(ms: number): void;
}

export interface Directories {
  /** The real path of a directory that sessions may run in. Throws `bad_directory` for any other. */
  resolve(path: string | undefined): Promise<string>;
}

/** How chat channels take part in the sessions that are their conversations. */
export interface ChatHooks {
  /** Gives a closing session's last replies a moment to leave. The rest are sent by its next owner. */
  finishSending(session: string, deadline: Promise<void>): Promise<void>;
  /** Adds to a change what must be stored with it, such as the reply that is to be sent. */
  complete(ledger: Ledger, change: Change): Promise<Change>;
  /** The session may have replies to send, or a turn to resume. */
  attend(session: string): void;
}

export interface Environment {
  chat?: ChatHooks | undefined;
  store: Store;
  agents: Agents;
  directories: Directories;
  clock: Clock;
  log: Log;
  meter: Meter;
  /** For sessions that have no setting of their own. */
  approvals: Approvals;
}

/** What one session's timer throws must not end the process, and every other session with it. */
export function systemClock(log: Log): Clock {
  return {
    now: () => Date.now(),
    after(ms: number, action: () => void): Cancel {
      const timer = setTimeout(() => {
        try {
          action();
        } catch (error) {
          log.error({ err: error }, "a timer failed");
        }
      }, ms);
      return () => clearTimeout(timer);
    },
  };
}

/** Waits for `work` to settle either way, but no longer than `ms`. Says whether it did. */
export function settlesWithin(clock: Clock, ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const cancel = clock.after(ms, () => resolve(false));
    const settled = (): void => {
      cancel();
      resolve(true);
    };
    work.then(settled, settled);
  });
}

/** For runs, queued prompts and live items. Short, because every frame of progress carries one. */
export function newId(): string {
  return randomBytes(9).toString("base64url");
}
