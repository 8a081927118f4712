/** The commands that change how a session is set up. */

import type { Change, SessionState, Tuning } from "../store/store.ts";
import type { Adjustment, Agent, Amendment } from "./agent.ts";
import { tidyName } from "./prompts.ts";
import type { Keyed } from "./receipts.ts";
import type { Session } from "./session.ts";

/** For what Pier keeps, and the agent need not be told of. */
export function choose(session: Session, command: Keyed, state: Partial<SessionState>): Promise<void> {
  return session.change(command, (receipt) => session.ledger.commit(() => ({ state, receipt })));
}

/** For what pi keeps. */
export function tellAgent(
  session: Session,
  command: Keyed,
  tell: (agent: Agent) => void | Promise<void>,
): Promise<void> {
  return session.change(command, async (receipt) => {
    const tenure = await session.wake();
    await tell(tenure.agent);
    await tenure.save(() => ({ receipt }));
  });
}

/** Resolves with pi's answer. */
export function adjust(session: Session, adjustment: Adjustment): Promise<string> {
  return session.admit(async () => {
    const tenure = await session.wake();
    const answer = await tenure.agent.adjust(adjustment);
    await tenure.save();
    await session.stage.tap.told();
    return answer;
  });
}

export function tune(session: Session, changes: Tuning): Promise<void> {
  const { ledger, runner } = session;
  return session.admit(async () => {
    await ledger.commit(() => ({ state: { tuning: { ...ledger.state.tuning, ...changes } } }));
    runner.tenure?.agent.tune(changes);
  });
}

export function rename(session: Session, command: Keyed, name: string): Promise<void> {
  return session.change(command, async (receipt) => {
    await amend(session, { type: "name", name: tidyName(name) }, () => ({ receipt }));
    await session.stage.tap.told();
  });
}

/** Appends an entry of Pier's own without waking the agent, and stores `extra` with it. For an admitted command. */
export function amend(
  { ledger, runner, environment }: Session,
  amendment: Amendment,
  extra: () => Change,
): Promise<void> {
  const { tenure } = runner;
  tenure?.agent.amend(amendment);
  if (tenure) return tenure.save(extra);
  return ledger.commit(() => {
    const [own, added] = [environment.agents.amend(ledger.state, [], [amendment]), extra()];
    return { ...own, ...added, state: { ...own.state, ...added.state } };
  });
}

export function setDirectory(session: Session, command: Keyed, path: string): Promise<void> {
  const { ledger, environment } = session;
  return session.change(command, async (receipt) => {
    const cwd = await environment.directories.resolve(path);
    const moves = cwd !== ledger.session.cwd;
    if (moves) await session.vacate();
    // Trust was given to the other directory.
    await ledger.commit(() => ({ cwd, receipt, state: moves ? { trusted: null } : {} }));
    await session.checkDirectory();
  });
}

export function setTrust(session: Session, command: Keyed, trusted: boolean, remember: boolean): Promise<void> {
  const { ledger, environment } = session;
  return session.change(command, async (receipt) => {
    await session.checkDirectory();
    await session.vacate();
    if (remember) environment.agents.rememberTrust(ledger.session.cwd, trusted);
    // Trust that pi remembers is left to pi, so that withdrawing it there withdraws it here.
    await ledger.commit(() => ({ state: { trusted: remember && trusted ? null : trusted }, receipt }));
    await session.checkDirectory();
  });
}

/** Reads pi's settings, extensions and skills again. */
export function reload(session: Session, command: Keyed): Promise<void> {
  return session.change(command, async (receipt) => {
    await session.vacate();
    await (await session.wake()).save(() => ({ receipt }));
  });
}
