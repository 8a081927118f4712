/** The sandboxes that are running, one for each session. Each is started by its first use, and ends soon after its last. */

import { PierError } from "../../protocol/errors.ts";
import type { Cancel, Clock } from "../common/clock.ts";
import { shuttingDown } from "../common/errors.ts";
import type { AgentControl } from "../common/port/port.ts";
import type { Sandboxed } from "../common/sandbox.ts";
import { SANDBOX_TIMING, type Supervisor } from "./supervisor.ts";

interface Entry {
  supervisor: Promise<Supervisor>;
  /** An agent's use has its control, by which the agent can be asked to leave. */
  uses: Set<{ control: AgentControl | undefined }>;
  cancelStop?: Cancel | undefined;
}

export interface Use {
  supervisor: Promise<Supervisor>;
  release(): void;
}

export class RunningSandboxes {
  private readonly entries = new Map<string, Entry>();
  private readonly stopping = new Set<Promise<void>>();
  private closed = false;

  /** @param start Starts a sandbox, which calls `ended` when it can no longer be used. */
  constructor(
    private readonly clock: Clock,
    private readonly limit: number,
    private readonly start: (session: Sandboxed, ended: () => void) => Promise<Supervisor>,
  ) {}

  /** Keeps the session's sandbox running until `release` is called. */
  use(session: Sandboxed, control?: AgentControl): Use {
    const entry = this.entries.get(session.id) ?? this.add(session);
    const use = { control };
    entry.uses.add(use);
    entry.cancelStop?.();
    const release = (): void => {
      if (!entry.uses.delete(use) || entry.uses.size > 0 || this.entries.get(session.id) !== entry) return;
      entry.cancelStop = this.clock.after(SANDBOX_TIMING.lingerMs, () => void this.stop(session.id));
    };
    return { supervisor: entry.supervisor, release };
  }

  /** Undefined if the session's sandbox is not running. */
  async find(session: string): Promise<Supervisor | undefined> {
    return this.entries.get(session)?.supervisor.catch(() => undefined);
  }

  async stop(session: string): Promise<void> {
    const entry = this.entries.get(session);
    if (!entry) return;
    this.forget(session, entry);
    const stopped = entry.supervisor.then(
      (supervisor) => supervisor.stop(),
      () => {},
    );
    this.stopping.add(stopped);
    await stopped.finally(() => this.stopping.delete(stopped));
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...[...this.entries.keys()].map((session) => this.stop(session)), ...this.stopping]);
  }

  private add(session: Sandboxed): Entry {
    const forget = (): void => this.forget(session.id, entry);
    const starting = this.makeRoom([...this.entries]).then(() => this.start(session, forget));
    const entry: Entry = { supervisor: starting, uses: new Set() };
    starting.catch(forget);
    this.entries.set(session.id, entry);
    return entry;
  }

  /** At the limit, a sandbox that nothing uses goes first, and then the one whose agent has been idle the longest. */
  private async makeRoom(others: [string, Entry][]): Promise<void> {
    if (this.closed) throw shuttingDown();
    if (others.length < this.limit) return;

    const idle = others.map(([session, entry]) => ({ session, entry, since: idleSince(entry) }));
    for (const { session, entry } of idle.filter(({ since }) => since < Infinity).sort((a, b) => a.since - b.since)) {
      const agents = [...entry.uses].map(({ control }) => control);
      await Promise.all(agents.map((control) => control?.unloadIfIdle()));
      if (entry.uses.size === 0 && this.entries.get(session) === entry) return this.stop(session);
    }
    const advice = "Try again when one is idle, close some terminals, or raise --max-workers.";
    throw new PierError("busy", `${this.limit} sandboxes are at work, which is the most. ${advice}`);
  }

  private forget(session: string, entry: Entry): void {
    entry.cancelStop?.();
    if (this.entries.get(session) === entry) this.entries.delete(session);
  }
}

/** Zero if nothing uses it, and infinite if anything but an idle agent does. */
function idleSince({ uses }: Entry): number {
  return Math.max(0, ...[...uses].map(({ control }) => control?.idleSince() ?? Infinity));
}
