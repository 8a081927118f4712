/** The commands that change something and have no answer yet. Given storage, they outlive the page. */

import { decodeCbor } from "../protocol/cbor-decode.ts";
import { encodeCbor } from "../protocol/cbor-encode.ts";
import type { CommandName, Params, Result } from "../protocol/commands.ts";
import { PierError } from "../protocol/errors.ts";
import { Listeners, type Unsubscribe } from "./listeners.ts";
import { newKey, type Requests } from "./requests.ts";

/** As much of the Web Storage interface as is used here. `sessionStorage` and `localStorage` fit. */
export interface OutboxStorage {
  readonly length: number;
  key(index: number): string | null;
  getItem(name: string): string | null;
  setItem(name: string, value: string): void;
  removeItem(name: string): void;
}

type Command = { [Name in CommandName]: { command: Name; params: Params<Name> } }[CommandName];

export type PendingCommand = Command & {
  id: string;
  /** False without storage, or when the storage had no room for it. It is sent all the same. */
  saved: boolean;
  /** Why a command from an earlier page was refused. It has no caller to tell, so it stays until it is dismissed. */
  error?: { code: string; message: string };
};

export interface Outbox {
  /** Immutable, and replaced on change. The oldest first. */
  readonly view: readonly PendingCommand[];
  readonly subscribe: (listener: () => void) => Unsubscribe;
  /** Forgets a command that has an `error`. */
  dismiss(id: string): void;
}

export class StoredOutbox implements Outbox {
  view: readonly PendingCommand[] = [];
  private readonly listeners = new Listeners();
  readonly subscribe = this.listeners.subscribe;
  private readonly prefix: string;
  /** Ids sort in the order of sending, even if the clock is set back. */
  private lastStamp = 0;

  constructor(
    private readonly requests: Requests,
    private readonly storage: OutboxStorage | undefined,
    server: string,
  ) {
    this.prefix = `pier.outbox ${server} `;
    for (const id of this.storedIds()) this.restore(id);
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
    const answering = this.requests.send(command, params);
    this.show([...this.view, { ...pending, id, saved: !this.requests.closed && this.save(id, pending) }]);
    try {
      const answer = await answering;
      this.unsave(id);
      await shown?.(answer);
      return answer;
    } catch (error) {
      if (error !== this.requests.closed) this.unsave(id);
      throw error;
    } finally {
      this.hide(id);
    }
  }

  dismiss(id: string): void {
    if (!this.view.some((pending) => pending.id === id && pending.error)) return;
    this.unsave(id);
    this.hide(id);
  }

  private restore(id: string): void {
    const stored = this.load(id);
    if (!stored) return;
    this.lastStamp = Math.max(this.lastStamp, Number.parseInt(id, 10) || 0);
    this.view = [...this.view, { ...stored, id, saved: true }];
    if (!stored.error) void this.resend(id, stored);
  }

  private async resend(id: string, pending: Command): Promise<void> {
    try {
      await this.requests.send(pending.command, pending.params);
      this.unsave(id);
      this.hide(id);
    } catch (refusal) {
      if (refusal === this.requests.closed || !(refusal instanceof PierError)) return;
      const error = { code: refusal.code, message: refusal.message };
      this.save(id, { ...pending, error });
      this.show(this.view.map((other) => (other.id === id ? { ...other, error } : other)));
    }
  }

  private storedIds(): string[] {
    const names = Array.from({ length: this.storage?.length ?? 0 }, (_, index) => this.storage?.key(index) ?? "");
    const own = names.filter((name) => name.startsWith(this.prefix));
    return own.map((name) => name.slice(this.prefix.length)).sort();
  }

  private save(id: string, pending: Command & Pick<PendingCommand, "error">): boolean {
    if (!this.storage) return false;
    try {
      const characters = Array.from(encodeCbor(pending), (byte) => String.fromCharCode(byte));
      this.storage.setItem(this.prefix + id, btoa(characters.join("")));
      return true;
    } catch {
      return false;
    }
  }

  private load(id: string): (Command & Pick<PendingCommand, "error">) | undefined {
    try {
      const characters = atob(this.storage?.getItem(this.prefix + id) ?? "");
      return decodeCbor(Uint8Array.from(characters, (character) => character.charCodeAt(0))) as Command;
    } catch {
      // Damaged, and of no use to anyone.
      this.unsave(id);
      return undefined;
    }
  }

  private unsave(id: string): void {
    this.storage?.removeItem(this.prefix + id);
  }

  private hide(id: string): void {
    this.show(this.view.filter((pending) => pending.id !== id));
  }

  private show(view: readonly PendingCommand[]): void {
    this.view = view;
    this.listeners.notify();
  }
}
