/**
 * Takes the token, the pairing link or the answer of single sign-on from the address, and begins to connect. This runs
 * before the views have loaded, so it must import none of them.
 */

import { type ConnectOptions, connect, type Pier } from "../index.ts";
import { rescue } from "./composer/pending.ts";
import { keptFor } from "./offline/reading.ts";
import { recallAccount, rememberAccount } from "./state/account.ts";
import { outboxStorage, takeTokens } from "./state/credentials.ts";
import { takePairing } from "./state/pairing.ts";
import { displayName } from "./state/preferences.ts";
import { connectionProblem } from "./state/problem.ts";
import { route } from "./state/route.ts";
import { takeSignOn } from "./state/sign-on.ts";

export interface Attempt {
  token: string;
  connecting: Promise<Pier>;
  /** The tokens to try next, in order, if the server refuses this one. */
  others: string[];
  /** The texts of the prompts that could not be sent with this token or an earlier one. */
  unsent: string[];
}

export const signOn = takeSignOn();
export const pairing = takePairing();
export const firstAttempt = signOn || pairing ? undefined : tryFirstOf(takeTokens(), []);

/** Begins to connect with the first of the tokens. Returns undefined if there is none. */
export function tryFirstOf([token, ...others]: string[], unsent: string[]): Attempt | undefined {
  if (!token) return undefined;
  const connecting = open(token, (commands) => unsent.push(...rescue(commands)));
  // The views report a failure, but may not have loaded yet.
  connecting.catch(() => {});
  return { token, connecting, others, unsent };
}

/** The server is always the one that served the page. Nothing in the address can change that. */
async function open(token: string, onUnsent: ConnectOptions["onUnsent"]): Promise<Pier> {
  recallAccount(token);
  const firstSession = route.get().session;
  const pier = await connect({
    url: new URL(".", location.href).href,
    token,
    name: displayName.get(),
    storage: outboxStorage(token),
    kept: keptFor(token),
    firstSession,
    connectTimeoutMs: Number.POSITIVE_INFINITY,
    // An error with a `cause` is a plain network failure, which needs no explanation.
    onProblem: ({ cause, message }) => connectionProblem.set(cause ? undefined : message),
    onUnsent,
  });
  if (route.get().session !== firstSession) pier.dropFirstSession();
  rememberAccount(token, pier.access.user?.id);
  connectionProblem.set(undefined);
  pier.subscribe(() => connectionProblem.set(undefined));
  return pier;
}
