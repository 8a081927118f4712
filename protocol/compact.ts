/**
 * The compact form of progress, for clients that ask for it in their `hello`. Most of an `append` is its keys and ids, so
 * one that continues the message just before it is sent as `[offset, text]`.
 */

import type { Append } from "./live.ts";
import type { ServerMessage } from "./messages.ts";

export type CompactAppend = [offset: number, text: string];

/** Whether `later` adds to the same block as `earlier`, on the same snapshot. */
export function isSameBlock(earlier: Append, later: Append): boolean {
  const { session, revision, item, block } = earlier;
  return revision === later.revision && block === later.block && item === later.item && session === later.session;
}

/** Gives the messages of one connection their full form. */
export class Expander {
  private last: Append | undefined;

  /** Returns undefined for a compact message with nothing before it, which only a lost frame could cause. */
  expand(value: unknown): ServerMessage | undefined {
    if (!Array.isArray(value)) {
      const message = value as ServerMessage;
      this.last = message.type === "append" ? message : undefined;
      return message;
    }
    if (!this.last) return undefined;
    const { type, session, revision, item, block } = this.last;
    const [offset, text] = value as CompactAppend;
    return { type, session, revision, item, block, offset, text };
  }
}
