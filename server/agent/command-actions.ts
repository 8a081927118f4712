/**
 * What an extension's command can do to sessions.
 *
 * pi replaces its one session when a command starts or forks one. Here others may be watching, so the session stays,
 * and another is made beside it.
 */

import type { AgentSession, ExtensionCommandContextActions } from "@earendil-works/pi-coding-agent";
import type { ForkPoint } from "../session/agent.ts";
import { assertGated } from "./approvals.ts";

export interface CommandHost {
  /** Makes a session, and resolves with pi's side of it once its extensions have started. */
  branchOut(point: ForkPoint | undefined): Promise<{ session: AgentSession; save(): Promise<void> }>;
  /** Tells of a failure in the transcript, since the extension may swallow it. */
  refused(error: unknown): void;
  reloading(): void;
}

export function commandActions(session: AgentSession, host: CommandHost): ExtensionCommandContextActions {
  const refuse = (error: unknown): never => {
    host.refused(error);
    throw error;
  };

  return {
    waitForIdle: () => session.waitForIdle(),

    async newSession({ setup, withSession } = {}) {
      const verdict = await session.extensionRunner.emit({ type: "session_before_switch", reason: "new" });
      if (verdict?.cancel) return { cancelled: true };
      const made = await host.branchOut(undefined).catch(refuse);
      await setup?.(made.session.sessionManager);
      made.session.refreshContext();
      await made.save();
      await withSession?.(made.session.createReplacedSessionContext());
      return { cancelled: false };
    },

    async fork(entryId, { position = "before", withSession } = {}) {
      const verdict = await session.extensionRunner.emit({ type: "session_before_fork", entryId, position });
      if (verdict?.cancel) return { cancelled: true };
      const made = await host.branchOut({ entry: entryId, before: position === "before" }).catch(refuse);
      await withSession?.(made.session.createReplacedSessionContext());
      return { cancelled: false };
    },

    async switchSession() {
      return refuse(new Error("Pier cannot switch to a session file. Bring it in with `pier import`, and open it."));
    },

    navigateTree: (target, options) => session.navigateTree(target, options),

    async reload() {
      await session.reload({ beforeSessionStart: () => host.reloading() });
      assertGated(session);
    },
  };
}
