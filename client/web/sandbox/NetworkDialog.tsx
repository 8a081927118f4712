/** The domains that a session's sandbox may reach. */

import { type FormEvent, type JSX, useState, useSyncExternalStore } from "react";
import type { Session } from "../../index.ts";
import { usePier, useRights } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { Button, useOnce } from "../ui/Button.tsx";
import { Modal } from "../ui/Modal.tsx";

export function NetworkDialog({ session }: { session: Session }): JSX.Element {
  const pier = usePier();
  const own = useSyncExternalStore(session.subscribe, () => session.snapshot.sandbox)?.allowedDomains ?? [];
  const forAll = useLoad(() => pier.sandboxRules(), [pier]).value?.allowedDomains ?? [];
  const { admin } = useRights();
  const [typed, setTyped] = useState("");
  const [busy, run] = useOnce();
  const allow = (event: FormEvent): void => {
    event.preventDefault();
    run(() => session.sandbox.allowDomain(typed).then(() => setTyped("")));
  };

  return (
    <Modal title="The sandbox's network">
      {!admin && <p>The sandbox can reach only the domains that an admin has allowed.</p>}
      {admin && (
        <form className="stack" onSubmit={allow}>
          <p>Whoever drives this session can send its files to any domain that is allowed here.</p>
          <label>
            Domain
            <input
              value={typed}
              onChange={({ target }) => setTyped(target.value)}
              placeholder="registry.npmjs.org, or *.github.com"
              autoCapitalize="none"
              required
              data-autofocus
            />
          </label>
          <footer>
            <button type="submit" className="primary" aria-disabled={busy || undefined}>
              Allow
            </button>
          </footer>
        </form>
      )}
      {own.length + forAll.length > 0 && (
        <ul className="links" aria-label="Allowed domains">
          {own.map((domain) => (
            <li key={domain}>
              <span>{domain}</span>
              {admin && <Button label="Remove" act={() => session.sandbox.allowDomain(domain, false)} />}
            </li>
          ))}
          {forAll.map((domain) => (
            <li key={`all ${domain}`}>
              <span>{domain}</span>
              <span className="tag">every sandbox</span>
            </li>
          ))}
        </ul>
      )}
    </Modal>
  );
}
