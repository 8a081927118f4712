/** Draws the app. The first connection may have opened, or even ended, by the time that this runs. */

import { type ReactNode, StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { PierError } from "../index.ts";
import { App } from "./App.tsx";
import { Connecting } from "./Connecting.tsx";
import { followOutbox } from "./composer/pending.ts";
import { watchEnter } from "./composer/second-enter.ts";
import { resumeStarting } from "./composer/starting.ts";
import { finishSignOn } from "./devices/SignOn.tsx";
import { type Attempt, firstAttempt, pairing, signOn, tryFirstOf } from "./first-connection.ts";
import { keepForOffline } from "./offline/keeping.ts";
import { eraseRefused, untilAccepted } from "./offline/refusal.ts";
import { keepAppCurrent } from "./offline/service-worker.ts";
import { SignIn } from "./SignIn.tsx";
import { PierContext } from "./state/context.ts";
import { forgetToken, keepToken, storedTokens } from "./state/credentials.ts";
import { tidyKept } from "./state/kept.ts";
import type { PendingPairing } from "./state/pairing.ts";
import { followTheme } from "./state/preferences.ts";
import { messageOf } from "./state/toasts.ts";
import { warmUp } from "./text/warm-up.ts";
import { watchClicks } from "./ui/ClickShield.tsx";
import { fitToKeyboard } from "./util/viewport.ts";

const root = createRoot(document.getElementById("root") as HTMLElement);
const show = (page: ReactNode): void => root.render(<StrictMode>{page}</StrictMode>);

/** Signs in with the first token that the server accepts, trying them in order. */
async function start(attempt: Attempt | undefined): Promise<void> {
  if (!attempt) return show(<SignIn />);
  const { token, connecting, others, unsent } = attempt;
  show(<Connecting />);
  try {
    const pier = await connecting;
    followOutbox(pier, token, (texts) => unsent.push(...texts));
    resumeStarting(pier);
    keepAppCurrent(pier);
    show(
      <PierContext value={pier}>
        <App />
      </PierContext>,
    );
    // The app may have opened on what the browser kept, and the token can then still be refused.
    await untilAccepted(pier, token);
    keepToken(token, pier.access);
    keepForOffline(pier, token);
  } catch (error) {
    if (!(error instanceof PierError)) throw error;
    if (error.code === "unauthorized") {
      forgetToken(token);
      eraseRefused(token);
      if (others.length > 0) return start(tryFirstOf(others, unsent));
    }
    show(<SignIn reason={error.message} unsent={unsent} />);
  }
}

async function showPairing(pending: PendingPairing): Promise<void> {
  const { Pairing } = await import("./devices/Pairing.tsx");
  show(<Pairing pairing={pending} />);
}

followTheme();
fitToKeyboard();
watchClicks();
watchEnter();
void tidyKept(storedTokens());
setTimeout(warmUp);

if (signOn) {
  show(<Connecting />);
  finishSignOn(signOn).catch((error: unknown) => show(<SignIn reason={messageOf(error)} />));
} else if (pairing) void showPairing(pairing);
else void start(firstAttempt);
