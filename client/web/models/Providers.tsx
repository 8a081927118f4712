/** The lists of pi's providers: those that have credentials, and the rest. */

import { type JSX, useState } from "react";
import type { ModelProvider } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { isConfirmed, ServerButton } from "./controls.tsx";

export function SignedIn({ providers, readOnly }: { providers: ModelProvider[]; readOnly: boolean }): JSX.Element {
  const { modelSetup } = usePier();
  const signOut = async ({ id, name }: ModelProvider): Promise<void> => {
    const text =
      "This removes the credentials from the server, for your own pi too. No session can use them after that.";
    if (await isConfirmed(`Sign out of ${name}?`, text, "Sign out")) await modelSetup.signOut(id);
  };
  return (
    <section aria-label="Signed in">
      <h3>Signed in</h3>
      <ul className="entries">
        {providers.map((provider) => (
          <li key={provider.id} aria-label={provider.name}>
            <span>
              <b>{provider.name}</b>
              <small>{describeCredentials(provider)}</small>
            </span>
            {!readOnly && <SignInButtons provider={provider} />}
            {!readOnly && provider.stored && <ServerButton label="Sign out" act={() => signOut(provider)} />}
          </li>
        ))}
      </ul>
    </section>
  );
}

export function OtherProviders({ providers }: { providers: ModelProvider[] }): JSX.Element {
  const [query, setQuery] = useState("");
  const wanted = query.trim().toLowerCase();
  const found = providers.filter((provider) => searchedText(provider).includes(wanted));
  // Those with accounts come first. They are few, and include the best known.
  const ordered = [...found.filter(hasAccounts), ...found.filter((provider) => !hasAccounts(provider))];
  return (
    <section aria-label="Add a provider">
      <h3>Add a provider</h3>
      <input
        type="search"
        aria-label="Search the providers"
        placeholder={`Search ${providers.length} providers`}
        value={query}
        onChange={({ target }) => setQuery(target.value)}
      />
      <ul className="entries long">
        {ordered.map((provider) => (
          <li key={provider.id} aria-label={provider.name}>
            <span>{provider.name}</span>
            <SignInButtons provider={provider} />
          </li>
        ))}
        {found.length === 0 && <li className="muted">No provider matches. It may work as an endpoint.</li>}
      </ul>
    </section>
  );
}

function SignInButtons({ provider: { id, methods, stored } }: { provider: ModelProvider }): JSX.Element {
  const { modelSetup } = usePier();
  const labels = {
    oauth: stored === "oauth" ? "Sign in again" : "Sign in",
    api_key: stored === "api_key" ? "Change the key" : "Use a key",
  };
  return (
    <>
      {methods.map(({ method, label }) => (
        <ServerButton key={method} label={labels[method]} title={label} act={() => modelSetup.signIn(id, method)} />
      ))}
    </>
  );
}

function describeCredentials({ stored, source, ready }: ModelProvider): string {
  if (!stored) return `From ${source}`;
  if (!ready) return "Saved, but pi cannot use it";
  return stored === "oauth" ? "With an account" : "With a saved key";
}

/** The methods' labels have the names by which people know a subscription, such as Claude or ChatGPT. */
function searchedText({ id, name, methods }: ModelProvider): string {
  return [id, name, ...methods.map(({ label }) => label)].join(" ").toLowerCase();
}

function hasAccounts({ methods }: ModelProvider): boolean {
  return methods.some(({ method }) => method === "oauth");
}
