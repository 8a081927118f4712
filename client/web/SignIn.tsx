import type { JSX } from "react";

export function SignIn({ reason }: { reason?: string }): JSX.Element {
  return (
    <main className="splash">
      <img src="./icon.svg" alt="" width={48} height={48} />
      <h1>{reason ? "Signed out" : "Welcome to Pier"}</h1>
      {reason && <p role="alert">{reason}</p>}
      <p>
        Open the link that the server printed, or one that its owner gave you. On the server's machine,{" "}
        <code>pier token</code> prints the owner's again.
      </p>
      <TokenForm />
    </main>
  );
}

/** For an installed app, which has no address bar to paste a link into. */
export function TokenForm(): JSX.Element {
  const signIn = (form: FormData): void => {
    const typed = String(form.get("link")).trim();
    const token = new URLSearchParams(typed.split("#")[1]).get("token") ?? typed;
    location.hash += `&${new URLSearchParams({ token })}`;
  };
  return (
    <form className="inline-form" action={signIn}>
      <input name="link" type="password" aria-label="Link or token" placeholder="Paste a link or a token" required />
      <button type="submit" className="primary">
        Sign in
      </button>
    </form>
  );
}
