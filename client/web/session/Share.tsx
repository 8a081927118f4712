import { type FormEvent, type JSX, useState, useSyncExternalStore } from "react";
import { isLoopback } from "../../../protocol/reach.ts";
import type { GuestRole, Session } from "../../index.ts";
import { askToSandbox } from "../sandbox/opening.tsx";
import { useNow, usePier, useStatus } from "../state/context.ts";
import { useLoad, usePoll } from "../state/loading.ts";
import { OfflineNote } from "../ui/Ask.tsx";
import { Button, useOnce } from "../ui/Button.tsx";
import { Modal } from "../ui/Modal.tsx";
import { onDemand } from "../ui/on-demand.tsx";
import { QrLink } from "../ui/QrLink.tsx";
import { clock, dollars } from "../util/format.ts";

const ShareWithPeople = onDemand(async () => (await import("../team/ShareWithPeople.tsx")).ShareWithPeople);

const LINKS_POLL_MS = 5000;
const HOUR_MS = 3_600_000;
const LIFETIMES = { "1 hour": HOUR_MS, "1 day": 24 * HOUR_MS, "7 days": 168 * HOUR_MS, Never: "" };

interface Choices {
  label: string;
  role: GuestRole;
  lifetime: string;
}

const DEFAULTS: Choices = { label: "", role: "viewer", lifetime: String(LIFETIMES["1 day"]) };

export function Share({ session, first = DEFAULTS }: { session: Session; first?: Choices }): JSX.Element {
  const pier = usePier();
  const [choices, setChoices] = useState(first);
  const choose = (change: Partial<Choices>): void => setChoices({ ...choices, ...change });
  const [made, setMade] = useState<{ id: string; url: string }>();
  const [revoked, setRevoked] = useState<string>();
  const [making, run] = useOnce();
  const offline = useStatus() !== "live";
  const now = useNow();
  // Links can also be made and revoked elsewhere, which the server does not announce.
  const { value, error } = useLoad(() => pier.links(session.id), [made, revoked, usePoll(LINKS_POLL_MS)]);
  const links = value?.filter(({ expiresAt }) => expiresAt === null || expiresAt > now);

  const create = async ({ label, role, lifetime }: Choices): Promise<void> => {
    const expiresInMs = Number(lifetime) || undefined;
    const { url, link } = await pier.share(session.id, { role, expiresInMs, label });
    setMade({ id: link.id, url });
  };
  const submit = (event: FormEvent<HTMLFormElement>): void => {
    event.preventDefault();
    if (!offline) run(() => create(choices));
  };
  const revoke = async (id: string): Promise<void> => {
    await pier.revoke(id);
    setRevoked(id);
    if (id === made?.id) setMade(undefined);
  };

  return (
    <Modal title="Share this session">
      <ShareWithPeople session={session} whatDriversGet={<WhatDriversGet session={session} choices={choices} />} />
      <form className="stack" onSubmit={submit}>
        <div className="fields">
          <label>
            For
            <input
              value={choices.label}
              onChange={({ target }) => choose({ label: target.value })}
              placeholder="A name"
              maxLength={60}
              data-autofocus
            />
          </label>
          <label>
            Who can
            <select value={choices.role} onChange={({ target }) => choose({ role: target.value as GuestRole })}>
              <option value="viewer">Watch</option>
              <option value="driver">Watch and prompt</option>
            </select>
          </label>
          <label>
            Expires
            <select value={choices.lifetime} onChange={({ target }) => choose({ lifetime: target.value })}>
              {Object.entries(LIFETIMES).map(([name, ms]) => (
                <option key={name} value={ms}>
                  {name}
                </option>
              ))}
            </select>
          </label>
        </div>
        {choices.role === "driver" && <WhatDriversGet session={session} choices={choices} />}
        {offline && <OfflineNote sent={making} />}
        <footer>
          <button type="submit" className="primary" aria-disabled={making || offline || undefined}>
            Make a link
          </button>
        </footer>
      </form>
      {made && (
        <QrLink key={made.id} url={made.url}>
          <small>Copy it now. It cannot be shown again.</small>
          {isLoopback(made.url) && (
            <small>This address works only on this machine. For others, start the server with --public-url.</small>
          )}
        </QrLink>
      )}
      {error && <p className="callout error">{error}</p>}
      {links && links.length > 0 && (
        <ul className="links" aria-label="Links">
          {links.map(({ id, label, role, expiresAt }) => (
            <li key={id}>
              <span>
                {label ?? "Anyone with the link"} <span className="tag">{role}</span>
                <small>{expiresAt ? `Until ${clock(expiresAt)}` : "Does not expire"}</small>
              </span>
              <Button label="Revoke" aria-disabled={offline} act={() => revoke(id)} />
            </li>
          ))}
        </ul>
      )}
    </Modal>
  );
}

function WhatDriversGet({ session, choices }: { session: Session; choices: Choices }): JSX.Element {
  const { sandbox, hold, spendingCap } = useSyncExternalStore(session.subscribe, () => session.snapshot);
  const { access, directAccess } = usePier();
  if (!directAccess && !sandbox) {
    return <p className="callout">Whoever can prompt can have the agent use any of its tools.</p>;
  }
  if (sandbox) {
    const noCap = access.user ? "as much as its owner's budget allows" : "without limit, as it has no cap";
    const limit = spendingCap === null ? noCap : `up to its cap of ${dollars(spendingCap)}`;
    return (
      <p className="callout">
        Whoever can prompt can run any command in this session's sandbox, read its copy of the project
        {sandbox.clone && " with the history"}, and spend {limit}. They get no keys and no other files
        {sandbox.clone && ", and only you can take commits out"}.
      </p>
    );
  }
  const sandboxFirst = (): Promise<void> => askToSandbox(session, <Share session={session} first={choices} />);
  return (
    <div className="callout warning">
      <span>
        Whoever can prompt can run any command as the server's user, and so can read your files, your keys and every
        other session.
      </span>
      {!hold && <Button label="Sandbox it first" act={sandboxFirst} />}
    </div>
  );
}
