import { type ReactNode, StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { connect, type Pier, PierError } from "../index.ts";
import { App } from "./App.tsx";
import { SignIn } from "./SignIn.tsx";
import { PierContext } from "./state/context.ts";
import { forgetToken, keepToken, outboxStorage, takeToken } from "./state/credentials.ts";
import { displayName, followTheme } from "./state/preferences.ts";
import { fitToKeyboard } from "./state/viewport.ts";
import "./styles/index.css";

const root = createRoot(document.getElementById("root") as HTMLElement);
const show = (page: ReactNode): void => root.render(<StrictMode>{page}</StrictMode>);

// A link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => {
  if (location.hash.includes("token=")) location.reload();
});

/** The server is always the one that served the page. Nothing in the address can change that. */
function open(token: string): Promise<Pier> {
  const url = new URL(".", location.href).href;
  const name = displayName.get();
  return connect({ url, token, name, storage: outboxStorage(token), connectTimeoutMs: Number.POSITIVE_INFINITY });
}

async function start(): Promise<void> {
  const token = takeToken();
  if (!token) return show(<SignIn />);
  show(
    <main className="splash">
      <p role="status">Connecting to the server…</p>
    </main>,
  );
  try {
    const pier = await open(token);
    keepToken(token, pier.access);
    show(
      <PierContext value={pier}>
        <App />
      </PierContext>,
    );
  } catch (error) {
    if (!(error instanceof PierError)) throw error;
    if (error.code === "unauthorized") forgetToken(token);
    show(<SignIn reason={error.message} />);
  }
}

followTheme();
fitToKeyboard();
void start();
