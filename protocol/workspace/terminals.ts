/** The commands and messages of a session's terminals. */

import Type, { type Static } from "typebox";
import { Applied, command, key, Nothing } from "../command.ts";
import { LIMITS } from "../limits.ts";
import { Count, Id, Nullable } from "../scalars.ts";

const size = {
  cols: Type.Integer({ minimum: 2, maximum: LIMITS.terminalColumns }),
  rows: Type.Integer({ minimum: 1, maximum: LIMITS.terminalRows }),
};

export const TerminalSize = Type.Object(size);
export type TerminalSize = Static<typeof TerminalSize>;

const target = { session: Id, terminal: Id };

/** Milliseconds on a clock of this connection's, which only ever goes forward. */
const time = Type.Number();

/**
 * With `size`, this is a snapshot: `data`, written to a terminal of that size that has been reset, draws the whole screen
 * and its scrollback. Without, `data` follows the last message. It is empty if only `time` has moved.
 */
export const TerminalOutput = Type.Object({
  type: Type.Literal("terminal"),
  ...target,
  time,
  size: Type.Optional(TerminalSize),
  data: Type.String(),
});
export type TerminalOutput = Static<typeof TerminalOutput>;

/** `exitCode` is null if the terminal was closed or lost. */
export const TerminalEnded = Type.Object({
  type: Type.Literal("terminalEnded"),
  ...target,
  exitCode: Nullable(Type.Integer()),
});
export type TerminalEnded = Static<typeof TerminalEnded>;

export const TERMINALS = {
  openTerminal: command({ session: Id, key, ...size }, Type.Object({ id: Id, revision: Count })),
  closeTerminal: command(target, Applied),
  /** A snapshot follows, whether or not the terminal was attached already. */
  attachTerminal: command(target, Nothing),
  detachTerminal: command(target, Nothing),
  /** `time` is when the keys were typed. Keys that arrive late are refused. Never send this again. */
  terminalInput: command({ ...target, time, data: Type.String({ maxLength: LIMITS.terminalInputLength }) }, Nothing),
  resizeTerminal: command({ ...target, ...size }, Nothing),
};
