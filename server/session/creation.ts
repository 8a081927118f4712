/** Makes sessions, new ones and forks. */

import type { Params } from "../../protocol/commands.ts";
import type { Actor } from "../../protocol/people.ts";
import { AT_REST, type Choices, type Receipt, type SessionState, type Store } from "../store/store.ts";
import type { Draft, ForkPoint } from "./agent.ts";
import type { Environment } from "./environment.ts";
import { storageFailed } from "./ledger.ts";
import { tidyName } from "./prompts.ts";
import { findSession } from "./reading.ts";

/** A session that is not stored yet, and how it is to be set up. */
export interface Blueprint extends Draft {
  choices?: Partial<Choices & Pick<SessionState, "chat" | "allowedTools">>;
  /** When it was last used, if that is not now. */
  time?: number;
}

export async function planNew(
  { agents, directories }: Environment,
  options: Params<"create"> & { id?: string },
): Promise<Blueprint> {
  const { approvals = null, spendingCap = null } = options;
  const cwd = await directories.resolve(options.cwd);
  const draft = await agents.draft({ ...options, cwd, name: tidyName(options.name ?? "") });
  return { ...draft, choices: { approvals, spendingCap } };
}

/** @param point By default, where the source is now. */
export async function planFork(
  { store, agents }: Environment,
  id: string,
  point: ForkPoint | undefined,
  name?: string,
): Promise<Blueprint> {
  const session = await findSession(store, id);
  const { state } = session;
  const source = { session, entries: store.entries(id), authors: await authorsIn(store, id) };
  const title = name === undefined ? state.name && `${state.name} (fork)` : tidyName(name);
  const draft = await agents.fork(source, point ?? { entry: state.leaf, before: false }, title);
  return { ...draft, choices: choicesOf(state) };
}

/** An empty session that is set up like this one, so that an extension cannot step outside the owner's choices. */
export async function planSibling(environment: Environment, id: string, parentSession?: string): Promise<Blueprint> {
  const { cwd, state } = await findSession(environment.store, id);
  const { session, ...plan } = await planNew(environment, { cwd });
  const header = JSON.stringify({ ...JSON.parse(session.header), parentSession });
  return { ...plan, session: { ...session, header }, choices: choicesOf(state) };
}

export async function build(environment: Environment, blueprint: Blueprint, receipt?: Receipt): Promise<void> {
  const { session, facts, entries, preview = null, choices, time = environment.clock.now() } = blueprint;
  // "ask" is written down, so that a later server with another default does not quietly stop asking.
  const approvals = choices?.approvals ?? (environment.approvals === "ask" ? "ask" : null);
  const state: SessionState = { ...facts, ...AT_REST, ...choices, approvals, preview };
  await environment.store.create(session, { state, entries, receipt, time }).catch(storageFailed);
}

function choicesOf({ approvals, spendingCap, trusted }: SessionState): Choices {
  return { approvals, spendingCap, trusted };
}

async function authorsIn(store: Store, session: string): Promise<Map<string, Actor>> {
  const authors = new Map<string, Actor>();
  let after: string | undefined;
  do {
    const nodes = await store.tree(session, after);
    for (const { id, by } of nodes) if (by) authors.set(id, by);
    after = nodes.at(-1)?.id;
  } while (after !== undefined);
  return authors;
}
