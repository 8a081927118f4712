/** A session's terminals. */

import { COMMANDS, type Params } from "../../../protocol/commands.ts";
import type { TerminalTarget } from "../../workflow/terminals.ts";
import { acknowledged, command, internal, watcher } from "../define.ts";

export const TERMINALS = {
  openTerminal: command(COMMANDS.openTerminal, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    run: (params, { workflow, actor }) => workflow.terminals.open(params, actor.user),
  }),
  closeTerminal: command(COMMANDS.closeTerminal, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    run: (params, { workflow }) => workflow.terminals.close(params),
  }),

  // These act on the caller's connection, which in turn uses the internal commands below.
  attachTerminal: command(COMMANDS.attachTerminal, {
    role: "driver",
    directAccess: true,
    routing: "local",
    run: acknowledged((params, context) => watcher(context).terminals.attach(params)),
  }),
  detachTerminal: command(COMMANDS.detachTerminal, {
    role: "driver",
    directAccess: true,
    routing: "local",
    run: acknowledged((params, context) => watcher(context).terminals.detach(params)),
  }),
  terminalInput: command(COMMANDS.terminalInput, {
    role: "driver",
    directAccess: true,
    routing: "local",
    run: acknowledged((params, context) => watcher(context).terminals.input(params)),
  }),

  resizeTerminal: command(COMMANDS.resizeTerminal, {
    role: "driver",
    directAccess: true,
    routing: "once",
    run: acknowledged(({ session, terminal, cols, rows }, { workflow }) =>
      workflow.terminals.send(session, { type: "resize", terminal, size: { cols, rows } }),
    ),
  }),
  writeTerminal: internal({
    role: "driver",
    routing: "once",
    run: ({ session, terminal, data }: Omit<Params<"terminalInput">, "time">, { workflow }) =>
      workflow.terminals.send(session, { type: "write", terminal, data }),
  }),
  /** Waits for output after the position `after`. Without a position, it gives a snapshot at once. */
  readTerminal: internal({
    role: "driver",
    routing: "direct",
    repeatable: true,
    run: ({ after, ...target }: TerminalTarget & { after?: number }, { workflow }) =>
      workflow.terminals.read(target, after),
  }),
};
