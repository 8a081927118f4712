/** Passes the server's requests on to the process for the session's terminals. */

import type { Handlers } from "../../common/port/endpoint.ts";
import type { ToProcess } from "../../workspace/terminals/messages.ts";
import { TerminalProcess } from "../../workspace/terminals/process.ts";
import type { FromSupervisor, SupervisorRequests } from "../messages.ts";
import type { Files } from "./files.ts";

export class Terminals {
  private process: TerminalProcess | undefined;
  private cwd = "";

  readonly handlers: Partial<Handlers<SupervisorRequests>> = {
    openTerminal: async ({ terminal, size }) => {
      this.cwd = await this.files.root();
      this.process ??= this.start();
      await this.process.open(terminal, this.cwd, size);
    },
    readTerminal: ({ terminal, after }) => this.process?.read(terminal, after) ?? { ended: true, exitCode: null },
    stopTerminals: () => {
      const { process } = this;
      this.process = undefined;
      return process?.stop();
    },
  };

  constructor(
    private readonly files: Files,
    private readonly tell: (message: FromSupervisor) => void,
  ) {}

  send(message: ToProcess): void {
    if (message.type === "write" && /[\r\n]/.test(message.data)) this.files.checkpoints.turns.markShared(this.cwd);
    this.process?.send(message);
  }

  private start(): TerminalProcess {
    const started = new TerminalProcess({
      ended: (terminal) => this.tell({ type: "terminalEnded", terminal }),
      lost: (stderr) => {
        if (this.process !== started) return;
        this.process = undefined;
        this.tell({ type: "terminalsLost", stderr });
      },
    });
    return started;
  }
}
