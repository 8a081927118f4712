/** What a pairing link opens. It waits for a tap, since a scanner's preview of the page would use the link up. */

import { type FormEvent, type JSX, useState } from "react";
import { LIMITS, PierError, pair } from "../../index.ts";
import { isSignedIn, keepToken } from "../state/credentials.ts";
import { forgetPairing, type PendingPairing } from "../state/pairing.ts";
import { pushing } from "../state/preferences.ts";
import { askPermission, CAN_PUSH } from "../state/push.ts";
import { messageOf } from "../state/toasts.ts";
import { useOnce } from "../ui/Button.tsx";
import { CopyButton } from "../ui/CopyButton.tsx";
import { Toasts } from "../ui/Toasts.tsx";
import { SYSTEM } from "./system.ts";

/** Only Safari on an iPhone or iPad has this property, and it is true in an app on the Home Screen. */
const NEEDS_HOME_SCREEN = "standalone" in navigator && navigator.standalone === false && navigator.maxTouchPoints > 0;

const AFTERWARDS = {
  asked: "For notifications, answer the browser's question.",
  refused:
    "The browser blocks notifications from this site. Allow them in its settings, and then in Pier's Preferences.",
};

const INVITATION_USED = "This link has been used, or has expired. Ask an admin for a new one.";
const REPLACES = "This browser is signed in already. The link works once, and takes the place of that sign-in.";

function leave(): void {
  forgetPairing();
  location.reload();
}

export function Pairing({ pairing: { url, key, invited } }: { pairing: PendingPairing }): JSX.Element {
  const [problem, setProblem] = useState<{ text: string; isFinal: boolean }>();
  const [permission, setPermission] = useState<keyof typeof AFTERWARDS>();
  const [busy, run] = useOnce();
  const isInvitation = invited !== undefined;

  const submit = (event: FormEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    run(async () => {
      // A browser shows its question only in answer to a tap, so this comes before any request.
      const asking = form.has("push") ? askPermission() : undefined;
      try {
        const { token } = await pair({ url, key, name: String(form.get("name")) });
        keepToken(token, { role: "owner", session: null, expiresAt: null });
        forgetPairing();
        if (asking) {
          setPermission("asked");
          pushing.set(await asking);
        }
        if (asking && !pushing.get()) setPermission("refused");
        else location.reload();
      } catch (error) {
        setProblem({ text: messageOf(error), isFinal: error instanceof PierError && error.code === "unauthorized" });
      }
    });
  };

  if (permission) {
    return (
      <main className="splash">
        <h1>This device is paired</h1>
        <p role="status">{AFTERWARDS[permission]}</p>
        <button type="button" onClick={leave}>
          Open Pier
        </button>
      </main>
    );
  }
  return (
    <main className="splash">
      <img src="./icon.svg" alt="" width={48} height={48} />
      <h1>{isInvitation ? `Sign in as ${invited}` : "Pair this device"}</h1>
      {problem && <p role="alert">{problem.isFinal && isInvitation ? INVITATION_USED : problem.text}</p>}
      {!problem && isInvitation && isSignedIn() && <p className="callout warning">{REPLACES}</p>}
      {!problem?.isFinal && NEEDS_HOME_SCREEN && (
        <p>
          For notifications, copy this link, choose Share and then Add to Home Screen, open Pier from there, and paste
          the link. <CopyButton text={url} label="Copy link" />
        </p>
      )}
      {!problem?.isFinal && (
        <form className="stack" onSubmit={submit}>
          <label>
            {isInvitation ? "This device's name, for your list of devices" : "Its name in the list of devices"}
            <input name="name" defaultValue={SYSTEM} maxLength={LIMITS.displayNameLength} />
          </label>
          {CAN_PUSH && (
            <label className="check">
              <input type="checkbox" name="push" defaultChecked />
              Notify this device when a session needs me
            </label>
          )}
          <button type="submit" className="primary" aria-disabled={busy || undefined} aria-busy={busy || undefined}>
            {isInvitation ? "Sign in" : "Pair"}
          </button>
        </form>
      )}
      <button type="button" className="more" onClick={leave}>
        {isInvitation ? "Not now" : "Go on without pairing"}
      </button>
      <Toasts />
    </main>
  );
}
