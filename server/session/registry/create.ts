/** Makes new sessions and forks. */

import type { Params } from "../../../protocol/commands.ts";
import { NO_FACTS } from "../../common/entries.ts";
import { storageFailed } from "../../common/errors.ts";
import type { Draft, ForkPoint } from "../../common/port/to-agent.ts";
import { projectOf } from "../../common/sandbox.ts";
import { AT_REST, type Choices, type Receipt, type SessionState } from "../../common/state.ts";
import type { History } from "../../store/store.ts";
import { tidyName } from "../commands/prompt-checks.ts";
import type { Deps } from "../deps.ts";
import { draftFork } from "../port/jobs.ts";
import { draftSession } from "../port/model-jobs.ts";
import { findSession } from "../queries/history.ts";

/** A session that is not stored yet, and how it is to be set up. */
export interface SessionPlan extends Draft {
  choices?: Partial<Choices & Pick<SessionState, "chat" | "allowedTools" | "worktree" | "sandbox">>;
  history?: History;
  /** When the session was last used. The default is now. */
  time?: number;
}

export async function planNew(deps: Deps, options: Params<"create"> & { id?: string }): Promise<SessionPlan> {
  const { id, model, thinkingLevel, approvals = null, spendingCap = null } = options;
  const cwd = await deps.directories.resolve(options.cwd);
  const draft = await draftSession(deps, { id, cwd, model, thinkingLevel, name: tidyName(options.name ?? "") });
  return { ...draft, choices: { approvals, spendingCap, worktree: deps.directories.worktreeOf(cwd) } };
}

/** Plans a session that has no entries yet, since a terminal is about to send them. It needs no pi. */
export function planEmpty(deps: Deps, header: { id: string; cwd: string; timestamp: string }): SessionPlan {
  const { id, cwd, timestamp } = header;
  const createdAt = Date.parse(timestamp) || deps.clock.now();
  const session = { id, cwd, header: JSON.stringify({ type: "session", ...header }), createdAt };
  return { session, facts: NO_FACTS, entries: [], preview: null };
}

/** @param point Where the fork ends. The default is the source's current leaf. */
export async function planFork(
  deps: Deps,
  id: string,
  point: ForkPoint | undefined,
  name?: string,
): Promise<SessionPlan> {
  const session = await findSession(deps.store, id);
  const { state } = session;
  const title = name === undefined ? state.name && `${state.name} (fork)` : tidyName(name);
  const { branch, ...draft } = await draftFork(deps, session, point ?? { entry: state.leaf, before: false }, title);
  // The costs in a sandbox's entries count for nothing.
  const facts = state.sandbox ? { ...draft.facts, usage: state.usage } : draft.facts;
  return { ...draft, facts, history: { copy: { source: id, ...branch } }, choices: choicesOf(state) };
}

/**
 * Plans an empty session with the same choices as session `id`, so that an extension cannot escape the owner's choices
 * by starting a new session.
 */
export async function planSibling(deps: Deps, id: string, parentSession?: string): Promise<SessionPlan> {
  const { cwd, state } = await findSession(deps.store, id);
  const { session, ...plan } = await planNew(deps, { cwd: projectOf(cwd, state.sandbox) });
  const header = JSON.stringify({ ...JSON.parse(session.header), parentSession });
  return { ...plan, session: { ...session, header, ...(state.sandbox && { cwd }) }, choices: choicesOf(state) };
}

export async function build(
  deps: Deps,
  planned: SessionPlan,
  user: string | undefined,
  receipt?: Receipt,
): Promise<void> {
  const { session, facts, entries, preview, choices, history, time = deps.clock.now() } = planned;
  // A default of "ask" is stored with the session, so that a server with another default does not silently stop asking.
  const approvals = choices?.approvals ?? (deps.approvals === "ask" ? "ask" : null);
  const state: SessionState = { ...facts, ...AT_REST, ...choices, approvals, preview };
  await deps.store.create(session, { state, entries, receipt, time }, user, history).catch(storageFailed);
}

function choicesOf({ approvals, spendingCap, trusted, worktree, sandbox }: SessionState): SessionPlan["choices"] {
  return { approvals, spendingCap, trusted, worktree, sandbox };
}
