/** Makes a command that carries a key take effect once. */

import { createHash } from "node:crypto";
import { PierError } from "../../protocol/errors.ts";
import type { Actor } from "../../protocol/people.ts";
import { KeyedQueue } from "../common/keyed-queue.ts";
import type { Receipt } from "../common/state.ts";
import type { Store } from "./store.ts";

/** A command that may be sent more than once. */
export interface Keyed {
  key: string | undefined;
  /** The command's name and parameters. */
  content: unknown;
}

/** A command, and who gave it. */
export interface Command extends Keyed {
  by: Actor;
}

export const UNKEYED: Keyed = { key: undefined, content: undefined };

/**
 * Carries a command out and returns the id of what it made, or "". `receiptFor` gives the receipt, which must be
 * stored in the same transaction as the effect.
 */
export type Effect = (receiptFor: (outcome: string) => Receipt | undefined) => Promise<string>;

export class Receipts {
  /** A repeat can arrive, on a new connection, while the first attempt is still under way. */
  private readonly attempts = new KeyedQueue();

  constructor(private readonly store: Store) {}

  async once(scope: string, { key, content }: Keyed, effect: Effect): Promise<string> {
    if (key === undefined) return effect(() => undefined);

    const attempt = (): Promise<string> => this.attempt({ scope, key, digest: digestOf(content) }, effect);
    return this.attempts.run(JSON.stringify([scope, key]), attempt);
  }

  private async attempt(command: Omit<Receipt, "outcome">, effect: Effect): Promise<string> {
    const earlier = await this.store.receipt(command.scope, command.key);
    if (earlier) return outcomeOf(earlier, command.digest);
    try {
      return await effect((outcome) => ({ ...command, outcome }));
    } catch (error) {
      // Another node may have stored the same key first.
      const rival = await this.store.receipt(command.scope, command.key).catch(() => undefined);
      if (!rival) throw error;
      return outcomeOf(rival, command.digest);
    }
  }
}

function outcomeOf(earlier: Receipt, digest: string): string {
  if (earlier.digest === digest) return earlier.outcome;
  throw new PierError("key_conflict", "That key was already used for a different command. Use a new key.");
}

/** The same for equal content, whatever the order of its fields. */
function digestOf(content: unknown): string {
  const canonical = JSON.stringify(content, (_name, value: unknown) => {
    if (value instanceof Uint8Array) return sha256(value);
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
  return sha256(canonical);
}

function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("base64url");
}
