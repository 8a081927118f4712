/** The commands that change something and have no answer yet. Given storage, they outlive the page. */

import type { CommandName, Params, Result } from "../protocol/commands.ts";
import { PierError } from "../protocol/errors.ts";
import { Emitter, type Unsubscribe } from "./emitter.ts";
import type { Command, SavedCommand, SavedCommands } from "./outbox-storage.ts";
import { newKey, type Requests, type Ticket } from "./requests.ts";

export type PendingCommand = SavedCommand & {
  id: string;
  /** False if there is no storage, or the storage had no room for the command. The command is sent either way. */
  saved: boolean;
  /** Whether the server may have received the command. While this is false, the command can be withdrawn or edited. */
  sent: boolean;
};

export interface Outbox {
  /** Immutable, and replaced on change. The oldest first. */
  readonly view: readonly PendingCommand[];
  readonly subscribe: (listener: () => void) => Unsubscribe;
  /** Forgets a command that has an `error`. */
  dismiss(id: string): void;
  /**
   * Withdraws a command that has not been sent, and returns whether that was possible. The call that made the command
   * rejects with the error `withdrawn`.
   */
  withdraw(id: string): boolean;
  /** Changes the text of a prompt that has not been sent, and returns whether that was possible. */
  edit(id: string, text: string): boolean;
}

export class StoredOutbox implements Outbox {
  view: readonly PendingCommand[] = [];
  private readonly emitter = new Emitter();
  readonly subscribe = this.emitter.subscribe;
  /** Tickets for the commands that this page made. Only those can be withdrawn or edited here. */
  private readonly tickets = new Map<string, Ticket<CommandName>>();
  /** Tickets for the commands of other pages, until the first connection. Those pages may already have sent them. */
  private readonly restored = new Map<string, Ticket<CommandName>>();
  /** The timestamp in the last id. It only rises, so ids sort in the order of sending even if the clock is set back. */
  private lastStamp = 0;

  constructor(
    private readonly requests: Requests,
    private readonly saved: SavedCommands,
  ) {
    for (const [id, command] of saved.all()) this.restore(id, command);
  }

  /** @param shown The command stays in `view` until this resolves, so that a prompt is never missing from the screen. */
  async send<Name extends CommandName>(
    command: Name,
    params: Params<Name>,
    shown?: (answer: Result<Name>) => Promise<void>,
  ): Promise<Result<Name>> {
    this.lastStamp = Math.max(this.lastStamp + 1, Date.now());
    const id = `${this.lastStamp}-${newKey()}`;
    const pending = { command, params } as Command;
    const ticket = this.requests.submit(command, params);
    const wasOpen = !this.requests.closed;
    this.tickets.set(id, ticket as Ticket<CommandName>);
    this.show([
      ...this.view,
      { ...pending, id, saved: wasOpen && this.saved.save(id, pending), sent: ticket.isSent() },
    ]);
    try {
      const answer = await ticket.answer;
      this.saved.remove(id);
      await shown?.(answer);
      this.hide(id);
      return answer;
    } catch (error) {
      if (error !== this.requests.closed) this.saved.remove(id);
      if (wasOpen && isSignedOut(error)) this.showRefusal(id, error);
      else this.hide(id);
      throw error;
    } finally {
      this.tickets.delete(id);
    }
  }

  /**
   * Call this before the pending requests are sent on a new connection. The page that made a restored command may
   * still be open, and may have edited or withdrawn the command during the outage.
   */
  rereadRestored(): void {
    for (const [id, ticket] of this.restored) {
      const command = this.saved.load(id);
      if (command) {
        ticket.replace(command.params);
        this.change(id, command);
      } else {
        ticket.withdraw(withdrawal());
      }
    }
    this.restored.clear();
  }

  /** Call this after the pending requests have been sent on a new connection. */
  connected(): void {
    if (this.view.some(({ sent }) => !sent)) this.show(this.view.map((pending) => ({ ...pending, sent: true })));
  }

  dismiss(id: string): void {
    if (!this.view.some((pending) => pending.id === id && pending.error)) return;
    this.saved.remove(id);
    this.hide(id);
  }

  withdraw(id: string): boolean {
    const ticket = this.unsent(id)?.ticket;
    ticket?.withdraw(withdrawal());
    return ticket !== undefined;
  }

  edit(id: string, text: string): boolean {
    const { ticket, pending } = this.unsent(id) ?? {};
    if (!ticket || !pending || !("text" in pending.params)) return false;
    const edited = { command: pending.command, params: { ...pending.params, text } } as Command;
    ticket.replace(edited.params);
    // Remove first: if the new text does not fit in the storage, the old text must not be sent after a reload.
    this.saved.remove(id);
    this.change(id, { ...edited, saved: this.saved.save(id, edited) });
    return true;
  }

  private unsent(id: string): { ticket: Ticket<CommandName>; pending: PendingCommand } | undefined {
    const ticket = this.tickets.get(id);
    const pending = this.view.find((candidate) => candidate.id === id);
    if (!ticket || !pending || ticket.isSent()) return undefined;
    // If a saved command is gone from the storage, another tab has found it there and sent it.
    return pending.saved && !this.saved.has(id) ? undefined : { ticket, pending };
  }

  private restore(id: string, command: SavedCommand): void {
    this.lastStamp = Math.max(this.lastStamp, Number.parseInt(id, 10) || 0);
    this.view = [...this.view, { ...command, id, saved: true, sent: true }];
    if (!command.error) void this.resend(id, command);
  }

  private async resend(id: string, command: Command): Promise<void> {
    const ticket = this.requests.submit(command.command, command.params);
    this.restored.set(id, ticket);
    try {
      await ticket.answer;
      this.saved.remove(id);
      this.hide(id);
    } catch (refusal) {
      if (!(refusal instanceof PierError)) return;
      if (refusal.code === "withdrawn") return this.hide(id);
      const refused = refusal !== this.requests.closed;
      const latest = this.saved.load(id) ?? command;
      if (refused) this.saved.save(id, { ...latest, error: { code: refusal.code, message: refusal.message } });
      if (refused || isSignedOut(refusal)) this.showRefusal(id, refusal);
    }
  }

  private showRefusal(id: string, { code, message }: PierError): void {
    this.change(id, { error: { code, message } });
  }

  private change(id: string, changes: Partial<PendingCommand>): void {
    this.show(
      this.view.map((pending) => (pending.id === id ? ({ ...pending, ...changes } as PendingCommand) : pending)),
    );
  }

  private hide(id: string): void {
    this.show(this.view.filter((pending) => pending.id !== id));
  }

  private show(view: readonly PendingCommand[]): void {
    this.view = view;
    this.emitter.notify();
  }
}

function withdrawal(): PierError {
  return new PierError("withdrawn", "The command was withdrawn before it was sent.");
}

/**
 * Once the token is refused, no later page can send the command. The command stays in `view`, so that the person can
 * save what they wrote.
 */
function isSignedOut(error: unknown): error is PierError {
  return error instanceof PierError && error.code === "unauthorized";
}
