import type { JSX } from "react";
import { SignOnButton } from "./devices/SignOn.tsx";
import { TokenForm } from "./shell/TokenForm.tsx";

export function SignIn({ reason, unsent = [] }: { reason?: string; unsent?: string[] }): JSX.Element {
  return (
    <main className="splash">
      <img src="./icon.svg" alt="" width={48} height={48} />
      <h1>{reason ? "Signed out" : "Welcome to Pier"}</h1>
      {reason && <p role="alert">{reason}</p>}
      <SignOnButton />
      <p>
        Open a link that an admin gave you, or the one that the server printed. On the server's machine,{" "}
        <code>pier token</code> prints the owner's again, and <code>pier pair</code> prints one for a phone.
      </p>
      <TokenForm />
      {unsent.length > 0 && (
        <label className="stack">
          This was not sent. It will be in the prompt box when you are back in the session.
          <textarea readOnly rows={4} value={unsent.join("\n\n")} />
        </label>
      )}
    </main>
  );
}
