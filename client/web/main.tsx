import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { connect } from "../index.ts";
import { App, SignedOut } from "./App.tsx";
import { messageOf } from "./errors.ts";
import { keepToken, takeToken } from "./location.ts";
import "./style.css";

const root = createRoot(document.getElementById("root") as HTMLElement);

// A link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => {
  if (location.hash.includes("token=")) location.reload();
});

async function start(): Promise<void> {
  root.render(<p className="splash">Connecting…</p>);
  try {
    const url = new URL(".", location.href).href;
    const token = takeToken();
    const pier = await connect({ url, token, storage: sessionStorage, connectTimeoutMs: Number.POSITIVE_INFINITY });
    if (token) keepToken(token);
    root.render(
      <StrictMode>
        <App pier={pier} />
      </StrictMode>,
    );
  } catch (error) {
    root.render(<SignedOut reason={messageOf(error)} />);
  }
}

void start();
