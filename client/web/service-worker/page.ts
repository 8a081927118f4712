/**
 * Answers a visit to the app's page. The server is asked first, so that a reload gets a new release at once and a
 * proxy can ask the person to sign in.
 */

import { findStored } from "./files.ts";
import type { ToPage } from "./messages.ts";
import { APP_URL, worker } from "./scope.ts";

const WAIT_MS = 3000;
const SIGN_IN_WAIT_MS = 30_000;

/** Set when a proxy's request to sign in came too late, so that the next visit waits for it. */
let expectsSignIn = false;

export async function answerVisit(event: FetchEvent): Promise<Response> {
  const waitMs = expectsSignIn ? SIGN_IN_WAIT_MS : WAIT_MS;
  expectsSignIn = false;

  const fetching = fetch(event.request);
  const answer = fetching.catch(() => undefined);
  const timeout = new Promise<undefined>((resolve) => setTimeout(resolve, waitMs));
  const response = await Promise.race([answer, timeout]);
  // A proxy answers 502 or the like when the server behind it is away.
  if (response && response.status < 500) return response;

  const stored = await findStored(APP_URL);
  if (!stored) return fetching;
  // This does not extend the event, since a request that hangs would then keep the next release's worker waiting.
  void answer.then(async (late) => {
    if (late && asksToSignIn(late)) await reloadForSignIn(event.resultingClientId);
  });
  return stored;
}

function asksToSignIn({ type, status }: Response): boolean {
  return type === "opaqueredirect" || status === 401 || status === 403;
}

async function reloadForSignIn(tab: string): Promise<void> {
  expectsSignIn = true;
  const client = await worker.clients.get(tab);
  client?.postMessage({ type: "signInNeeded" } satisfies ToPage);
}
