/** Loads the code of the sandboxes only when a session has one. A sandboxed session never runs in any other way. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { FILES } from "../local/paths.ts";
import { messageOf, PierError } from "../protocol/errors.ts";
import { misconfigured } from "./common/errors.ts";
import { AgentFailure, type Connect } from "./common/port/port.ts";
import type { SandboxCommands } from "./sandbox/commands.ts";
import type { Sandboxes, SandboxSettings } from "./sandbox/sandboxes.ts";
import { PendingPort } from "./workers/pending-port.ts";
import type { Workflow } from "./workflow/workflow.ts";

export class LazySandboxes {
  private loading: Promise<{ sandboxes: Sandboxes; commands: SandboxCommands }> | undefined;

  /** @param settings Undefined on a server without workers. */
  constructor(
    private readonly settings: SandboxSettings | undefined,
    private readonly workflow: () => Workflow,
  ) {}

  readonly sandboxes = async (): Promise<Sandboxes> => (await this.load()).sandboxes;

  readonly commands = async (): Promise<SandboxCommands> => (await this.load()).commands;

  /** Sends the agents of sandboxed sessions to their sandboxes, and all else to `others`. */
  around(others: Connect): Connect {
    return (purpose, listener) => {
      if (purpose.type !== "agent" || !purpose.sandbox) return others(purpose, listener);
      const session = { id: purpose.session, cwd: purpose.project.cwd, sandbox: purpose.sandbox };
      const pending = new PendingPort();
      this.sandboxes()
        .then((sandboxes) => pending.connect(() => sandboxes.connect(session, purpose.control, listener)))
        .catch((error: unknown) =>
          listener.lost(error instanceof PierError ? error : new AgentFailure(messageOf(error))),
        );
      return pending;
    };
  }

  /** Removes the folders of sessions that were deleted on another node, or just before a crash. */
  async sweep(exists: (session: string) => Promise<boolean>): Promise<void> {
    if (!this.settings || !existsSync(join(this.settings.dataDir, FILES.sandboxes))) return;
    await (await this.sandboxes()).folders.sweep(exists);
  }

  async close(): Promise<void> {
    await (await this.loading)?.sandboxes.close();
  }

  private async load(): Promise<{ sandboxes: Sandboxes; commands: SandboxCommands }> {
    const { settings } = this;
    if (!settings) throw misconfigured("A sandbox needs a server with workers: true, as pier serve has.");
    this.loading ??= Promise.all([import("./sandbox/sandboxes.ts"), import("./sandbox/commands.ts")]).then(
      ([{ Sandboxes }, { SandboxCommands }]) => {
        const workflow = this.workflow();
        const sandboxes = new Sandboxes(workflow.deps, workflow.sessions, settings);
        return { sandboxes, commands: new SandboxCommands(sandboxes, workflow) };
      },
    );
    return this.loading;
  }
}
