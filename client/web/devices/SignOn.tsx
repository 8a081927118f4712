/** Single sign-on: the button that leaves for the provider, and what is done with its answer. */

import { type JSX, useEffect, useState } from "react";
import { request } from "../../http.ts";
import { newKey } from "../../requests.ts";
import { keepToken } from "../state/credentials.ts";
import { keepSignOn } from "../state/sign-on.ts";
import { messageOf } from "../state/toasts.ts";
import { Button } from "../ui/Button.tsx";
import { SYSTEM } from "./system.ts";

/** Draws nothing unless the server has a provider. */
export function SignOnButton(): JSX.Element | null {
  const [provider, setProvider] = useState<string | null>(null);
  const [problem, setProblem] = useState<string>();
  useEffect(() => {
    // While the server is out of reach, there is no signing on.
    ask<{ provider: string | null }>("").then(
      ({ provider }) => setProvider(provider),
      () => {},
    );
  }, []);

  const start = async (): Promise<void> => {
    const verifier = newKey() + newKey();
    const { url } = await ask<{ url: string }>("/start", { verifier });
    keepSignOn({ verifier, fragment: location.hash });
    location.assign(url);
  };
  if (!provider) return null;
  return (
    <>
      <Button
        label={`Sign in with ${provider}`}
        className="primary"
        act={() => start().catch((error: unknown) => setProblem(messageOf(error)))}
      />
      {problem && <p role="alert">{problem}</p>}
    </>
  );
}

export async function finishSignOn(answer: { verifier: string; query: string }): Promise<void> {
  const { token } = await ask<{ token: string }>("/finish", { ...answer, name: SYSTEM });
  keepToken(token, { role: "owner", session: null, expiresAt: null });
  location.reload();
}

async function ask<Answer>(path: string, body?: object): Promise<Answer> {
  const base = new URL(".", location.href).href.slice(0, -1);
  return (await request({ base }, `api/sign-on${path}`, body && { method: "POST", body: JSON.stringify(body) })).json();
}
