/** The part of the Share dialog that is about accounts. It draws nothing on a server that has none. */

import { type FormEvent, type JSX, type ReactNode, useState } from "react";
import type { GuestRole, Session } from "../../index.ts";
import { usePier, useStatus } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { Button, useOnce } from "../ui/Button.tsx";
import { useRereading } from "./rereading.ts";
import "./team.css";

export function ShareWithPeople(props: { session: Session; whatDriversGet: ReactNode }): JSX.Element | null {
  const { id: session } = props.session;
  const { team, access } = usePier();
  const offline = useStatus() !== "live";
  const [changes, after] = useRereading();
  const people = useLoad(() => team.people(), [team]).value?.filter(({ id }) => id !== access.user?.id) ?? [];
  const shares = useLoad(() => team.shares(session), [session, changes]).value ?? [];
  const [user, setUser] = useState("");
  const [role, setRole] = useState<GuestRole>("viewer");
  const [busy, run] = useOnce();
  const share = (event: FormEvent): void => {
    event.preventDefault();
    if (!offline) run(() => after(team.share(session, user, role)));
  };

  if (people.length === 0 && shares.length === 0) return null;
  return (
    <div className="stack team">
      <form className="stack" aria-label="Share with people" onSubmit={share}>
        <div className="fields">
          <label>
            With
            <select required value={user} onChange={({ target }) => setUser(target.value)}>
              <option value="">Choose…</option>
              <option value="team">The whole team</option>
              {people.map(({ id, name }) => (
                <option key={id} value={id}>
                  {name}
                </option>
              ))}
            </select>
          </label>
          <label>
            They can
            <select value={role} onChange={({ target }) => setRole(target.value as GuestRole)}>
              <option value="viewer">Watch</option>
              <option value="driver">Watch and prompt</option>
            </select>
          </label>
        </div>
        {role === "driver" && props.whatDriversGet}
        <footer>
          <button type="submit" className="primary" aria-disabled={busy || offline || undefined}>
            Share
          </button>
        </footer>
      </form>
      {shares.length > 0 && (
        <ul className="links" aria-label="Shared with">
          {shares.map((one) => (
            <li key={one.user}>
              <span>
                {one.name} <span className="tag">{one.role}</span>
              </span>
              <Button
                label="Stop sharing"
                aria-label={`Stop sharing with ${one.name}`}
                aria-disabled={offline}
                act={() => after(team.share(session, one.user, null))}
              />
            </li>
          ))}
        </ul>
      )}
      <h3>Or with anybody, by a link</h3>
    </div>
  );
}
