/** Makes a named token for a script. */

import { type FormEvent, type JSX, useState } from "react";
import { LIMITS } from "../../index.ts";
import { usePier, useStatus } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { useOnce } from "../ui/Button.tsx";
import { CopyButton } from "../ui/CopyButton.tsx";

const DAY_MS = 86_400_000;
const LIFETIMES = { "In 7 days": 7, "In 30 days": 30, "In a year": 365, Never: 0 };

export function NewToken({ onMade }: { onMade(): void }): JSX.Element {
  const pier = usePier();
  const offline = useStatus() !== "live";
  const [token, setToken] = useState<string>();
  const [busy, run] = useOnce();
  const workspaces = useLoad(() => pier.workspaces(), [pier]).value?.workspaces ?? [];
  const submit = (event: FormEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    if (offline) return;
    run(async () => {
      const made = await pier.team.createToken({
        name: String(form.get("name")),
        expiresInMs: Number(form.get("days")) * DAY_MS || undefined,
        workspace: String(form.get("workspace")) || undefined,
      });
      setToken(made.token);
      onMade();
    });
  };

  return (
    <details onToggle={() => setToken(undefined)}>
      <summary>A token for a script</summary>
      {token ? (
        <div className="stack" data-keep-open>
          <div className="inline-form">
            <input aria-label="New token" readOnly value={token} onFocus={({ target }) => target.select()} />
            <CopyButton text={token} label="Copy token" />
          </div>
          <small>Copy it now, and give it as PIER_TOKEN. It cannot be shown again.</small>
        </div>
      ) : (
        <form className="stack" onSubmit={submit}>
          <div className="fields">
            <label>
              Its name
              <input name="name" maxLength={LIMITS.displayNameLength} required />
            </label>
            <label>
              Expires
              <select name="days" defaultValue={LIFETIMES["In 30 days"]}>
                {Object.entries(LIFETIMES).map(([label, days]) => (
                  <option key={label} value={days}>
                    {label}
                  </option>
                ))}
              </select>
            </label>
            <label>
              Works in
              <select name="workspace">
                <option value="">All of your workspaces</option>
                {workspaces.map(({ path }) => (
                  <option key={path}>{path}</option>
                ))}
              </select>
            </label>
          </div>
          <footer>
            <button type="submit" aria-disabled={busy || offline || undefined}>
              Make a token
            </button>
          </footer>
        </form>
      )}
    </details>
  );
}
