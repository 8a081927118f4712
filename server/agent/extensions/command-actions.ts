/**
 * What an extension's command can do to sessions.
 *
 * pi has one session at a time, and replaces it when a command starts or forks a session. In Pier other people may be
 * watching, so the current session stays, and a second session is made.
 */

import type { AgentSession, ExtensionCommandContextActions } from "@earendil-works/pi-coding-agent";
import type { ForkPoint } from "../../common/port/to-agent.ts";
import { assertGated } from "./approvals.ts";

export interface CommandHost {
  /** Makes a session, and resolves with pi's `AgentSession` for it once its extensions have started. */
  createSession(point: ForkPoint | undefined): Promise<{ session: AgentSession; save(): Promise<void> }>;
  /** Records a failure in the transcript, since the extension may swallow the error. */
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
      const made = await host.createSession(undefined).catch(refuse);
      await setup?.(made.session.sessionManager);
      made.session.refreshContext();
      await made.save();
      await withSession?.(made.session.createReplacedSessionContext());
      return { cancelled: false };
    },

    async fork(entryId, { position = "before", withSession } = {}) {
      const verdict = await session.extensionRunner.emit({ type: "session_before_fork", entryId, position });
      if (verdict?.cancel) return { cancelled: true };
      const made = await host.createSession({ entry: entryId, before: position === "before" }).catch(refuse);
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
