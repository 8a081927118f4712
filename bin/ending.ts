/** The commands that end a run or a session: `abort` and `rm`. */

import type { Command } from "commander";
import { withServer } from "../client/cli/locate.ts";
import { abortSession, removeSessions } from "../client/cli/stopping.ts";

export function addEndingCommands(program: Command): void {
  program
    .command("abort <id>")
    .description("stop a session's run, and pause its queue")
    .action((id: string) => withServer(program.opts(), (pier) => abortSession(pier, id)));

  program
    .command("rm <ids...>")
    .description("delete sessions for good, after stopping their runs")
    .action((ids: string[]) => withServer(program.opts(), (pier) => removeSessions(pier, ids)));
}
