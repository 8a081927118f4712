/** Matches the calls of one reply with their results, and records the outcome of calls that get no result. */

import type { Item } from "../../../index.ts";
import { deedOf } from "../text.ts";
import { wasRefused } from "./outcomes.ts";
import type { ToolRow } from "./types.ts";

export class AwaitedCalls {
  /** Notices of denials whose calls have no result yet. They name the tool but not the call, and come in order. */
  private denials: Item[] = [];

  /**
   * @param calls The calls in their original order, which matters because some providers give every call the same id.
   */
  constructor(private readonly calls: ToolRow[] = []) {}

  addDenial(notice: Item): void {
    this.denials.push(notice);
  }

  /** Returns whether the result belongs to one of these calls. */
  addResult(result: Extract<Item, { kind: "tool" }>): boolean {
    const call = this.calls.find((row) => row.callId === result.callId && !row.result);
    if (!call) return false;
    call.result = result;
    call.withoutResult = undefined;
    if (wasRefused(result)) call.deniedBy = this.takeDenial(call.name)?.by;
    return true;
  }

  /** Marks the calls that have no result as never getting one. A call keeps the first outcome that it is given. */
  close(outcome: NonNullable<ToolRow["withoutResult"]>): void {
    for (const call of this.calls) if (!call.result) call.withoutResult ??= outcome;
  }

  private takeDenial(tool: string): Item | undefined {
    const namesTool = (deed = ""): boolean => deed === `denied ${tool}.` || deed.startsWith(`denied ${tool}:`);
    const denial = this.denials.find((notice) => namesTool(deedOf(notice)));
    this.denials = this.denials.filter((other) => other !== denial);
    return denial;
  }
}
