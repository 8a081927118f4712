/** Keeps unanswered commands in the browser's storage, or in anything like it. */

import { decodeCbor } from "../protocol/cbor-decode.ts";
import { encodeCbor } from "../protocol/cbor-encode.ts";
import type { CommandName, Params } from "../protocol/commands.ts";

/** The part of the Web Storage interface that the outbox uses. `sessionStorage` and `localStorage` implement it. */
export interface OutboxStorage {
  readonly length: number;
  key(index: number): string | null;
  getItem(name: string): string | null;
  setItem(name: string, value: string): void;
  removeItem(name: string): void;
}

export type Command = { [Name in CommandName]: { command: Name; params: Params<Name> } }[CommandName];

export type SavedCommand = Command & {
  /**
   * Why the command was refused. Set only when no caller can handle the error. The command then stays in the outbox
   * until it is dismissed.
   */
  error?: { code: string; message: string };
};

export class SavedCommands {
  private readonly prefix: string;

  constructor(
    private readonly storage: OutboxStorage | undefined,
    server: string,
  ) {
    this.prefix = `pier.outbox ${server} `;
  }

  /** Every saved command with its id, the oldest first. */
  all(): [id: string, command: SavedCommand][] {
    const names = Array.from({ length: this.storage?.length ?? 0 }, (_, index) => this.storage?.key(index) ?? "");
    const ids = names.filter((name) => name.startsWith(this.prefix)).map((name) => name.slice(this.prefix.length));
    return ids.sort().flatMap((id) => {
      const command = this.load(id);
      return command ? [[id, command]] : [];
    });
  }

  has(id: string): boolean {
    return Boolean(this.storage?.getItem(this.prefix + id));
  }

  /** Returns false if there is no storage, or no room in it. */
  save(id: string, command: SavedCommand): boolean {
    if (!this.storage) return false;
    try {
      const characters = Array.from(encodeCbor(command), (byte) => String.fromCharCode(byte));
      this.storage.setItem(this.prefix + id, btoa(characters.join("")));
      return true;
    } catch {
      return false;
    }
  }

  remove(id: string): void {
    this.storage?.removeItem(this.prefix + id);
  }

  load(id: string): SavedCommand | undefined {
    try {
      const characters = atob(this.storage?.getItem(this.prefix + id) ?? "");
      return decodeCbor(Uint8Array.from(characters, (character) => character.charCodeAt(0))) as SavedCommand;
    } catch {
      // The entry is gone, or is corrupt and can never be sent.
      this.remove(id);
      return undefined;
    }
  }
}
