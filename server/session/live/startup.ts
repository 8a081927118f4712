/** What viewers are shown of an agent that is starting, and of the extensions that it failed to load. */

import { LIMITS } from "../../../protocol/limits.ts";
import type { ExtensionError, Snapshot } from "../../../protocol/snapshot.ts";
import { firstBytes } from "../../../protocol/text.ts";
import type { Cancel, Clock } from "../../common/clock.ts";

/** A start that takes less than this is not shown, since showing it costs two snapshots. */
const SLOW_MS = 300;

export class Startup {
  /** They stay when the agent is unloaded, since the next agent would meet them too. */
  extensionErrors: ExtensionError[] = [];
  /** Every worker is busy, so the agent has not begun to load. */
  waiting = false;
  private since = 0;
  private slow = false;
  private cancelTimer: Cancel | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly changed: () => void,
  ) {}

  /** The fields that this adds to a snapshot. */
  get shown(): Pick<Snapshot, "starting" | "extensionErrors"> {
    const { since, waiting, slow, extensionErrors } = this;
    return {
      ...((slow || waiting) && { starting: { since, waiting } }),
      ...(extensionErrors.length > 0 && { extensionErrors }),
    };
  }

  begin(): void {
    this.end();
    this.since = this.clock.now();
    this.cancelTimer = this.clock.after(SLOW_MS, () => {
      this.slow = true;
      this.changed();
    });
  }

  setWaiting(waiting: boolean): void {
    this.waiting = waiting;
    this.changed();
  }

  end(): void {
    this.cancelTimer?.();
    const wasShown = this.slow || this.waiting;
    this.slow = false;
    this.waiting = false;
    if (wasShown) this.changed();
  }

  setExtensionErrors(errors: ExtensionError[]): void {
    if (errors.length === 0 && this.extensionErrors.length === 0) return;
    this.extensionErrors = shortened(errors);
    this.changed();
  }
}

export function shortened(errors: ExtensionError[]): ExtensionError[] {
  const cut = (text: string): string => firstBytes(text, LIMITS.extensionErrorBytes);
  return errors.slice(0, LIMITS.extensionErrors).map(({ path, error }) => ({ path: cut(path), error: cut(error) }));
}
