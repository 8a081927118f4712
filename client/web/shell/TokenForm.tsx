import type { JSX } from "react";

/** For an installed app, which has no address bar to paste a link into. */
export function TokenForm(): JSX.Element {
  const signIn = (form: FormData): void => {
    const typed = String(form.get("link")).trim();
    const inLink = new URLSearchParams(typed.split("#")[1]);
    const pair = inLink.get("pair");
    location.hash += `&${new URLSearchParams(pair ? { pair } : { token: inLink.get("token") ?? typed })}`;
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
