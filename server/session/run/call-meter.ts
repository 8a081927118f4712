/** Measures one call to a model, from the events that a trusted worker reports. */

import type { Usage } from "../../../protocol/items.ts";

const CHARACTERS_PER_TOKEN = 4;
const TOKENS_PER_PRICE = 1_000_000;

interface Reply {
  usage?: Partial<Omit<Usage, "cost">> & { cost?: { total?: number } };
}

/** Of pi's events, `done` has the `message`, and `error` has the reply as far as it came. */
interface ModelEvent {
  type: string;
  delta?: string;
  message?: Reply;
  error?: Reply;
}

export class CallMeter {
  private replyLength = 0;
  private reported: Reply["usage"];
  private isWhole = false;

  /** @param model pi's JSON of the model, which has its prices. */
  constructor(
    private readonly model: string,
    private readonly contextLength: number,
  ) {}

  /** Returns whether this is the call's last event. */
  add(json: string): boolean {
    const { type, delta = "", message, error } = JSON.parse(json) as ModelEvent;
    this.replyLength += delta.length;
    this.reported = (message ?? error)?.usage;
    this.isWhole = type === "done";
    return type === "done" || type === "error";
  }

  /**
   * Most providers report usage only at the end of a reply. A call that was cut short is estimated, or else an agent
   * could read each reply almost to its end for nothing. Undefined if the provider refused the call.
   */
  usage(wasAborted: boolean): Usage | undefined {
    const { input, output, cacheRead, cacheWrite, cost } = this.reported ?? {};
    if (this.isWhole || (input && output)) {
      const tokens = {
        input: count(input),
        output: count(output),
        cacheRead: count(cacheRead),
        cacheWrite: count(cacheWrite),
      };
      return { ...tokens, cost: amount(cost?.total) };
    }
    return wasAborted || this.replyLength > 0 ? this.estimate() : undefined;
  }

  private estimate(): Usage {
    const { cost: prices } = JSON.parse(this.model) as { cost?: { input?: number; output?: number } };
    const input = count(this.contextLength / CHARACTERS_PER_TOKEN);
    const output = count(this.replyLength / CHARACTERS_PER_TOKEN);
    const cost = (input * amount(prices?.input) + output * amount(prices?.output)) / TOKENS_PER_PRICE;
    return { input, output, cacheRead: 0, cacheWrite: 0, cost };
  }
}

function count(value: number | undefined): number {
  return Math.ceil(amount(value));
}

/** An unusual provider may leave a figure out, or get it wrong. */
function amount(value: number | undefined): number {
  return typeof value === "number" && value > 0 ? Math.min(value, 1e12) : 0;
}
