/** Describes the commands in the outbox for the person, and handles those that are refused. */

import { useSyncExternalStore } from "react";
import type { PendingCommand, Pier } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { forgetOutbox } from "../state/credentials.ts";
import { toast } from "../state/toasts.ts";
import { Draft } from "./draft.ts";
import type { Message } from "./sending.ts";

const DECISIONS = { allow: "Allow the call", always: "Always allow the tool", deny: "Deny the call" };

const LABELS: Partial<Record<PendingCommand["command"], string>> = {
  abort: "Stop the run",
  abortShell: "Stop the command",
  allowDomain: "Change what the sandbox may reach",
  closeTerminal: "Close a terminal",
  compact: "Compact the context",
  create: "Start a session",
  delete: "Delete the session",
  editQueued: "Edit a queued prompt",
  fork: "Fork the session",
  navigate: "Switch branch",
  openTerminal: "Open a terminal",
  redeliver: "Send the replies again",
  reload: "Reload extensions and skills",
  removeQueued: "Remove a queued prompt",
  removeWorktree: "Remove the worktree",
  rename: "Rename the session",
  restoreWorktree: "Restore the worktree",
  resume: "Resume",
  retry: "Retry the request",
  revoke: "Revoke a link",
  rewind: "Rewind",
  sandbox: "Move into a sandbox",
  setApprovals: "Change the approvals",
  setDirectory: "Move the session",
  setModel: "Change the model",
  setSpendingCap: "Change the spending cap",
  setThinkingLevel: "Change the thinking level",
  setTrust: "Change the project's trust",
  undo: "Undo",
};

export function useOutbox(): readonly PendingCommand[] {
  const { outbox } = usePier();
  return useSyncExternalStore(outbox.subscribe, () => outbox.view);
}

export function sessionOf({ params }: PendingCommand): string | undefined {
  return "session" in params ? params.session : undefined;
}

/** What the person typed, for a command that carries a prompt or a shell command. */
export function messageIn(pending: PendingCommand): Message | undefined {
  switch (pending.command) {
    case "prompt":
    case "steer":
    case "followUp":
    case "edit":
      return { text: pending.params.text, images: pending.params.images ?? [], files: pending.params.files };
    case "editQueued":
      return { text: pending.params.text, images: [] };
    case "shell":
      return { text: `${pending.params.exclude ? "!!" : "!"}${pending.params.command}`, images: [] };
    default:
      return undefined;
  }
}

/** The label for a command that carries no message. */
export function labelOf(pending: PendingCommand): string {
  if (pending.command === "archive") return pending.params.archived ? "Archive the session" : "Unarchive the session";
  if (pending.command !== "answer") return LABELS[pending.command] ?? pending.command;
  const { decision } = pending.params.answer;
  return decision ? DECISIONS[decision] : "Answer the question";
}

/**
 * Takes commands that can never be sent, and puts their messages back in their sessions' drafts. Returns the messages'
 * texts.
 */
export function rescue(commands: readonly PendingCommand[]): string[] {
  const texts: string[] = [];
  for (const command of commands.toReversed()) {
    const message = messageIn(command);
    if (!message) continue;
    Draft.of(sessionOf(command) ?? "").takeBack(message);
    texts.unshift(message.text);
  }
  return texts;
}

/**
 * Handles refusals that no caller is waiting for: of commands from before a reload, and of commands whose link has been
 * revoked. The texts of the latter go back to their drafts, and to `onRescued`.
 */
export function followOutbox(pier: Pier, token: string, onRescued: (texts: string[]) => void): void {
  const { outbox } = pier;
  const report = (): void => {
    const refused = outbox.view.find((pending) => pending.error && !messageIn(pending));
    if (!refused) return;
    toast(`${labelOf(refused)}: ${refused.error?.message}`, "error");
    outbox.dismiss(refused.id);
  };
  outbox.subscribe(report);
  report();

  const rescueIfRevoked = (): void => {
    if (pier.error?.code !== "unauthorized") return;
    unsubscribe();
    onRescued(rescue(outbox.view));
    // The messages are in the drafts now, and must not be added again at the next visit.
    forgetOutbox(token);
  };
  const unsubscribe = pier.subscribe(rescueIfRevoked);
  rescueIfRevoked();
}
