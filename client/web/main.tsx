import { finishSignOn } from "./devices/SignOn.tsx";
import { takeSignOn } from "./state/sign-on.ts";
import { messageOf } from "./state/toasts.ts";
import "./polyfills.ts";
import { type ReactNode, StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { type ConnectOptions, connect, type Pier, PierError } from "../index.ts";
import { App } from "./App.tsx";
import { Connecting } from "./Connecting.tsx";
import { followOutbox, rescue } from "./composer/pending.ts";
import { watchEnter } from "./composer/second-enter.ts";
import { resumeStarting } from "./composer/starting.ts";
import { keepForOffline } from "./offline/keeping.ts";
import { keptFor } from "./offline/reading.ts";
import { eraseRefused, untilAccepted } from "./offline/refusal.ts";
import { joinServiceWorker, keepAppCurrent } from "./offline/service-worker.ts";
import { SignIn } from "./SignIn.tsx";
import { recallAccount, rememberAccount } from "./state/account.ts";
import { PierContext } from "./state/context.ts";
import { forgetToken, keepToken, outboxStorage, storedTokens, takeTokens } from "./state/credentials.ts";
import { tidyKept } from "./state/kept.ts";
import { takePairing } from "./state/pairing.ts";
import { displayName, followTheme } from "./state/preferences.ts";
import { connectionProblem } from "./state/problem.ts";
import { route } from "./state/route.ts";
import { watchClicks } from "./ui/ClickShield.tsx";
import { fitToKeyboard } from "./util/viewport.ts";
import "./styles/index.css";

const root = createRoot(document.getElementById("root") as HTMLElement);
const show = (page: ReactNode): void => root.render(<StrictMode>{page}</StrictMode>);

// A link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => {
  if (/[#&](token|pair)=/.test(location.hash)) location.reload();
});

/** The server is always the one that served the page. Nothing in the address can change that. */
async function open(token: string, onUnsent: ConnectOptions["onUnsent"]): Promise<Pier> {
  recallAccount(token);
  const pier = await connect({
    url: new URL(".", location.href).href,
    token,
    name: displayName.get(),
    storage: outboxStorage(token),
    kept: keptFor(token),
    firstSession: route.get().session,
    connectTimeoutMs: Number.POSITIVE_INFINITY,
    // An error with a `cause` is a plain network failure, which needs no explanation.
    onProblem: ({ cause, message }) => connectionProblem.set(cause ? undefined : message),
    onUnsent,
  });
  rememberAccount(token, pier.access.user?.id);
  connectionProblem.set(undefined);
  pier.subscribe(() => connectionProblem.set(undefined));
  return pier;
}

/** Signs in with the first token that the server accepts, trying them in order. */
async function start([token, ...others]: string[], unsent: string[] = []): Promise<void> {
  if (!token) return show(<SignIn />);
  show(<Connecting />);
  try {
    const pier = await open(token, (commands) => unsent.push(...rescue(commands)));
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
      if (others.length > 0) return start(others, unsent);
    }
    show(<SignIn reason={error.message} unsent={unsent} />);
  }
}

followTheme();
fitToKeyboard();
watchClicks();
watchEnter();
joinServiceWorker();
void tidyKept(storedTokens());

const signOn = takeSignOn();
const pairing = takePairing();
if (signOn) {
  show(<Connecting />);
  finishSignOn(signOn).catch((error: unknown) => show(<SignIn reason={messageOf(error)} />));
} else if (pairing) void import("./devices/Pairing.tsx").then(({ Pairing }) => show(<Pairing pairing={pairing} />));
else void start(takeTokens());
