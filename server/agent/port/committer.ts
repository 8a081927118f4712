/** Sends an agent's commits to the server: numbered, and one at a time. */

import pLimit from "p-limit";
import { messageOf } from "../../../protocol/errors.ts";
import type { AgentChange } from "../../common/port/from-agent.ts";
import type { Host } from "./host.ts";

export class Committer {
  private number = 0;
  private readonly queue = pLimit(1);
  /** `commitSoon` has been called since the last commit was sent. */
  private isDue = false;

  /** @param takeChange Returns what the agent has done since the last call. */
  constructor(
    private readonly host: Host,
    private readonly takeChange: () => AgentChange,
  ) {}

  /** Resolves when all the agent's changes are stored. If they cannot be, the server abandons the agent. */
  commit(): Promise<void> {
    return this.queue(() => this.send(undefined));
  }

  /**
   * Commits on the next turn of the event loop, so that many small changes make one commit. It sends nothing if another
   * commit has been sent by then. So some commit always follows this call, and the server holds raw events back for it.
   */
  commitSoon(): void {
    if (this.isDue) return;
    this.isDue = true;
    const sendIfDue = (): Promise<void> | undefined => (this.isDue ? this.send(undefined) : undefined);
    setImmediate(() => this.queue(sendIfDue).catch(() => {}));
  }

  /**
   * Sends the commit that ends a tagged request. `change` runs synchronously just before the commit is sent, so that
   * its effects cannot end up in another commit.
   */
  commitTagged(tag: number, change?: () => void): Promise<void> {
    return this.queue(() => {
      change?.();
      return this.send(tag);
    });
  }

  private send(tag: number | undefined): Promise<void> {
    this.isDue = false;
    let change: AgentChange;
    try {
      change = this.takeChange();
    } catch (error) {
      // For example, an extension has appended something that cannot be written as JSON. Those entries are lost.
      this.host.send({ type: "failed", reason: messageOf(error) });
      throw error;
    }
    return this.host.endpoint.request("commit", { number: ++this.number, change, tag });
  }
}
