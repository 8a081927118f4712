/**
 * Starts a session with its first prompt.
 *
 * That takes two commands, and the second needs the answer to the first, so the outbox cannot hold both. This module
 * stores them until the prompt is in the outbox. It stores their key too, so that a reload or a second tab repeats
 * neither command.
 */

import type { CreateOptions, Pier, Session } from "../../index.ts";
import { currentAccount } from "../state/account.ts";
import { linkTo, route } from "../state/route.ts";
import { attempt } from "../state/toasts.ts";
import { Stored } from "../util/signal.ts";
import { Draft } from "./draft.ts";
import { type Message, prepare, refuseBuiltIn, type Sending } from "./sending.ts";

export interface Start {
  key: string;
  cwd: string | undefined;
  model: string | undefined;
  worktree?: CreateOptions["worktree"];
  sandbox?: boolean | undefined;
  /** Who began it. */
  account?: string;
}

export const starting = new Stored<Start | null>("starting", null);

/** The draft of the page for a new session. */
export const newDraft = (): Draft => Draft.of("");

/** Holds the first prompt while its session is being created. The draft's name cannot be a session's id. */
export const firstPrompt = (): Draft => Draft.of(" first prompt");

/** The key of the start that this tab is working on. */
let underWay: string | undefined;

export async function startSession(pier: Pier, options: Omit<Start, "key">, message: Message): Promise<void> {
  if (starting.get()) {
    resume(pier);
    throw new Error("The last session is still being started.");
  }
  refuseBuiltIn(message.text);
  const start = { ...options, account: currentAccount(), key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  firstPrompt().change(message);
  starting.set(start);
  newDraft().remove(message);
  await finish(pier, start);
}

/**
 * Resumes a start that an earlier page left unfinished. Checks now and after each outage, since the tab that began a
 * start may have been closed during the outage.
 */
export function resumeStarting(pier: Pier): void {
  resume(pier);
  pier.subscribe(() => resume(pier));
}

function resume(pier: Pier): void {
  const start = starting.get();
  if (!start || start.key === underWay || pier.status !== "live" || pier.access.role !== "owner") return;
  if ((start.account ?? "") === currentAccount()) attempt(finish(pier, start));
  else starting.set(null);
}

async function finish(pier: Pier, start: Start): Promise<void> {
  underWay = start.key;
  const message = await firstPrompt().read();
  const { account, ...options } = start;
  const session = await pier.create(options).catch((refusal: unknown) => {
    if (claim(start)) newDraft().takeBack(message);
    throw refusal;
  });
  if (!route.get().session) open(session);
  try {
    await sendFirstPrompt(pier, session, start, message);
  } finally {
    session.detach();
  }
}

async function sendFirstPrompt(pier: Pier, session: Session, start: Start, message: Message): Promise<void> {
  const takeBack = (): void => Draft.of(session.id).takeBack(message);
  const sending: Sending = {
    pier,
    session,
    ownsHost: pier.access.user?.trusted ?? true,
    timing: "queue",
    actions: [],
    key: start.key,
  };
  const send = await prepare(message, sending).catch((refusal: unknown) => {
    if (claim(start)) takeBack();
    throw refusal;
  });
  if (!claim(start)) return;
  if (!send) return takeBack();
  await send().catch((refusal: unknown) => {
    if (refusal !== pier.error) takeBack();
    throw refusal;
  });
}

/** Opens the session, and moves anything typed while it was being created into its prompt box. */
function open({ id }: Session): void {
  Draft.of(id).takeBack(newDraft().get());
  newDraft().clear();
  location.assign(linkTo(id));
}

/** Takes the start out of the storage. Returns false if another tab has done so, and so has dealt with the prompt. */
function claim({ key }: Start): boolean {
  if (starting.get()?.key !== key) return false;
  starting.set(null);
  firstPrompt().clear();
  return true;
}
