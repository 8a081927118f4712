/** The terminals of the sessions in this process. They belong to the session, and so outlast its agent and its viewers. */

import { hash } from "node:crypto";
import type { Params, Result } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { OpenTerminal } from "../../protocol/snapshot.ts";
import type { Cancel } from "../common/clock.ts";
import { newId } from "../common/ids.ts";
import { KeyedQueue } from "../common/keyed-queue.ts";
import type { Deps, Session, Sessions } from "../session/index.ts";
import type { Reading, ToProcess } from "../workspace/terminals/messages.ts";
import type { ProcessListener, TerminalHost } from "../workspace/terminals/process.ts";
import { overlap } from "./running.ts";

/** How long a process with no terminals stays, for viewers to read the last output of the last one. */
const LINGER_MS = 2000;

export type StartTerminals = (listener: ProcessListener) => TerminalHost;

export type TerminalTarget = Params<"closeTerminal">;

/** One session's terminals. */
interface Group {
  session: Session;
  process: TerminalHost;
  terminals: (OpenTerminal & { cwd: string; user: string | undefined })[];
  cancelStop?: Cancel | undefined;
}

export class Terminals {
  private readonly bySession = new Map<string, Group>();
  private readonly openings = new KeyedQueue();
  private readonly stopping = new Set<Promise<void>>();

  constructor(
    private readonly deps: Pick<Deps, "clock" | "log">,
    private readonly sessions: Sessions,
    /** Called when a person presses Enter in a terminal that was opened in `cwd`. */
    private readonly entered: (cwd: string) => void,
    /** Resolves with the way to start the process for a session's terminals. */
    private readonly starterFor: (session: Session, cwd: string) => Promise<StartTerminals>,
  ) {}

  /** The terminal's id comes from the command's key, so a command that is sent again opens no second terminal. */
  open({ session: id, key, cols, rows }: Params<"openTerminal">, user?: string): Promise<Result<"openTerminal">> {
    const terminal = key === undefined ? newId() : hash("sha256", key, "base64url").slice(0, 12);
    const open = async (session: Session): Promise<Result<"openTerminal">> => {
      if (!this.isOpen({ session: id, terminal })) {
        const cwd = await session.prepareShell();
        const group = this.groupFor(session, await this.starterFor(session, cwd));
        try {
          await group.process.open(terminal, cwd, { cols, rows });
          group.terminals.push({ id: terminal, number: freeNumber(group.terminals), cwd, user });
        } finally {
          this.changed(group);
        }
      }
      return { id: terminal, revision: session.revision };
    };
    return this.sessions.use(id, (session) => this.openings.run(id, () => open(session)));
  }

  /** Does nothing if the terminal has ended. */
  close({ session: id, terminal }: TerminalTarget): Promise<Result<"closeTerminal">> {
    return this.sessions.use(id, (session) => {
      session.assertNotHeld();
      const group = this.bySession.get(id);
      if (group) this.hangUp(group, terminal);
      return { revision: session.revision };
    });
  }

  async read({ session, terminal }: TerminalTarget, after: number | undefined): Promise<Reading> {
    return (await this.find(session))?.process.read(terminal, after) ?? { ended: true, exitCode: null };
  }

  async send(session: string, message: Extract<ToProcess, { type: "write" | "resize" }>): Promise<void> {
    const group = await this.find(session);
    const terminal = group?.terminals.find(({ id }) => id === message.terminal);
    if (!group || !terminal) throw new PierError("not_found", "That terminal has ended.");
    if (message.type === "write" && /[\r\n]/.test(message.data)) this.entered(terminal.cwd);
    group.process.send(message);
  }

  /** Runs `work` while none of the session's terminals is being opened. */
  betweenOpenings<Value>(session: string, work: () => Promise<Value>): Promise<Value> {
    return this.openings.run(session, work);
  }

  /** The terminals that people with an account have opened. */
  get ofUsers(): { session: string; user: string; close(): void }[] {
    return [...this.bySession].flatMap(([session, group]) =>
      group.terminals.flatMap(({ id, user }) => (user ? { session, user, close: () => this.hangUp(group, id) } : [])),
    );
  }

  /** Closes the terminals of every session that were opened in or below a directory. */
  closeIn(directory: string): void {
    for (const group of this.bySession.values()) {
      const inside = group.terminals.filter(({ cwd }) => cwd.length >= directory.length && overlap(directory, cwd));
      for (const { id } of inside) this.hangUp(group, id);
    }
  }

  endSession(session: string): void {
    const group = this.bySession.get(session);
    if (!group) return;
    this.bySession.delete(session);
    group.cancelStop?.();
    group.session.showTerminals([]);
    const stopped = group.process.stop().finally(() => this.stopping.delete(stopped));
    this.stopping.add(stopped);
  }

  async endAll(): Promise<void> {
    for (const session of this.bySession.keys()) this.endSession(session);
    await Promise.all(this.stopping);
  }

  private isOpen({ session, terminal }: TerminalTarget): boolean {
    return this.bySession.get(session)?.terminals.some(({ id }) => id === terminal) ?? false;
  }

  /** In a cluster, this throws if another node has the session, which sends the command there. */
  private async find(session: string): Promise<Group | undefined> {
    const group = this.bySession.get(session) ?? (await this.sessions.peek(session, () => this.bySession.get(session)));
    group?.session.assertNotHeld();
    return group;
  }

  private groupFor(session: Session, start: StartTerminals): Group {
    const known = this.bySession.get(session.id);
    if ((known?.terminals.length ?? 0) >= LIMITS.terminals) {
      throw new PierError("busy", `A session can have ${LIMITS.terminals} terminals. Close one first.`);
    }
    if (known) {
      known.cancelStop?.();
      // The session may have left memory and come back while its process lingered.
      return Object.assign(known, { session });
    }
    if (this.bySession.size >= LIMITS.terminalSessions) {
      throw new PierError("busy", `${LIMITS.terminalSessions} sessions have terminals, which is the most. Close some.`);
    }

    const process = start({
      ended: (terminal) => this.forget(group, terminal),
      lost: (stderr) => {
        if (this.bySession.get(session.id) !== group) return;
        this.deps.log.error({ session: session.id, stderr }, "the process for a session's terminals has ended");
        this.endSession(session.id);
      },
    });
    const group: Group = { session, process, terminals: [] };
    this.bySession.set(session.id, group);
    return group;
  }

  private hangUp(group: Group, terminal: string): void {
    group.process.send({ type: "close", terminal });
    this.forget(group, terminal);
  }

  private forget(group: Group, terminal: string): void {
    if (!group.terminals.some(({ id }) => id === terminal)) return;
    group.terminals = group.terminals.filter(({ id }) => id !== terminal);
    this.changed(group);
  }

  private changed(group: Group): void {
    const { session, terminals } = group;
    if (this.bySession.get(session.id) !== group) return;
    session.showTerminals(terminals.map(({ id, number }) => ({ id, number })));
    group.cancelStop?.();
    if (terminals.length === 0) group.cancelStop = this.deps.clock.after(LINGER_MS, () => this.endSession(session.id));
  }
}

function freeNumber(terminals: OpenTerminal[]): number {
  let free = 1;
  while (terminals.some(({ number }) => number === free)) free++;
  return free;
}
