/** Opening, attaching and closing a session's terminals. The snapshot's `terminals` lists those that are open. */

import type { TerminalSize } from "../../protocol/workspace/terminals.ts";
import type { CommandOptions, SessionCommands } from "../session-commands.ts";
import { type AttachedTerminals, type Terminal, type TerminalListener, withinLimits } from "./terminal.ts";

export class Terminals {
  readonly #session: string;
  readonly #commands: SessionCommands;
  readonly #attached: AttachedTerminals;

  /** @internal */
  constructor(session: string, commands: SessionCommands, attached: AttachedTerminals) {
    this.#session = session;
    this.#commands = commands;
    this.#attached = attached;
  }

  /** Starts a shell in the session's directory. The default size is 80 by 24. */
  async open({ cols = 80, rows = 24, key }: Partial<TerminalSize> & CommandOptions = {}): Promise<{ id: string }> {
    const params = { ...this.#commands.target({ key }), ...withinLimits({ cols, rows }) };
    return { id: (await this.#commands.apply("openTerminal", params)).id };
  }

  attach(id: string, listener: TerminalListener): Promise<Terminal> {
    return this.#attached.attach({ session: this.#session, terminal: id }, listener);
  }

  /** Hangs the terminal up, for everybody. */
  async close(id: string): Promise<void> {
    await this.#commands.apply("closeTerminal", { session: this.#session, terminal: id });
  }
}
