/** A session's terminals, which run in its sandbox. */

import type { TerminalSize } from "../../protocol/workspace/terminals.ts";
import type { Reading, ToProcess } from "../workspace/terminals/messages.ts";
import type { ProcessListener, TerminalHost } from "../workspace/terminals/process.ts";
import type { Use } from "./running.ts";
import { SANDBOX_TIMING, type Supervisor } from "./supervisor.ts";

export class SandboxTerminals implements TerminalHost {
  private readonly supervisor: Promise<Supervisor>;

  constructor(
    private readonly use: Use,
    private readonly listener: ProcessListener,
  ) {
    this.supervisor = use.supervisor.then((supervisor) => Object.assign(supervisor, { terminals: listener }));
  }

  async open(terminal: string, _cwd: string, size: TerminalSize): Promise<void> {
    await (await this.supervisor).request("openTerminal", { terminal, size }, SANDBOX_TIMING.silenceMs);
  }

  read(terminal: string, after: number | undefined): Promise<Reading> {
    const reading = this.supervisor.then((supervisor) =>
      supervisor.request("readTerminal", { terminal, ...(after !== undefined && { after }) }),
    );
    return reading.catch(() => ({ ended: true, exitCode: null }));
  }

  send(message: ToProcess): void {
    // If the sandbox did not start, `open` has said why.
    this.supervisor.then(
      (supervisor) => supervisor.send({ type: "terminal", message }),
      () => {},
    );
  }

  async stop(): Promise<void> {
    const supervisor = await this.supervisor.catch(() => undefined);
    if (supervisor?.terminals === this.listener) supervisor.terminals = undefined;
    await supervisor?.request("stopTerminals", {}, SANDBOX_TIMING.closeMs).catch(() => {});
    this.use.release();
  }
}
