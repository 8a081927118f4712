/** One person, as an admin manages them: their sign-in link, rights, devices and sessions. */

import { type JSX, useEffect, useEffectEvent, useState } from "react";
import { isLoopback } from "../../../protocol/reach.ts";
import type { SessionSummary, User } from "../../index.ts";
import { DeviceList } from "../devices/DeviceList.tsx";
import { usePier, useStatus } from "../state/context.ts";
import { useLoad, usePages } from "../state/loading.ts";
import { linkTo, route } from "../state/route.ts";
import { Button, useOnce } from "../ui/Button.tsx";
import { confirm } from "../ui/Confirm.tsx";
import { QrLink } from "../ui/QrLink.tsx";
import { clock, titleOf } from "../util/format.ts";
import { PersonForm } from "./forms.tsx";
import { useRereading } from "./rereading.ts";

interface Props {
  user: User;
  /** The person has just been added, and needs a link. */
  isNew: boolean | undefined;
  signOn: string | null;
  after: ReturnType<typeof useRereading>[1];
  onEnd(): void;
}

export function Person({ user, isNew, signOn, after, onEnd }: Props): JSX.Element {
  const { team } = usePier();
  const offline = useStatus() !== "live";
  const [editing, setEditing] = useState(false);
  const [link, setLink] = useState<{ url: string; expiresAt: number }>();
  const [inviting, run] = useOnce();
  const invite = (): void => run(async () => setLink(await team.invite(user.id)));
  const inviteAtOnce = useEffectEvent(invite);
  useEffect(() => {
    if (isNew) inviteAtOnce();
  }, [isNew]);

  const remove = async (): Promise<void> => {
    const choice = await confirm({
      session: route.get().session ?? "",
      title: `Remove ${user.name}?`,
      body: (
        <p>
          Their devices, tokens, links and shares end at once, and their runs stop. Their sessions pass to the admins.
        </p>
      ),
      choices: ["Remove"],
    });
    if (choice) await after(team.remove(user.id)).then(onEnd);
  };

  if (editing) {
    const stop = (): void => setEditing(false);
    return (
      <PersonForm
        user={user}
        signOn={signOn}
        onCancel={stop}
        onSave={(details) => after(team.change(user.id, details)).then(stop)}
      />
    );
  }
  return (
    <>
      <h3>{user.name}</h3>
      {link && (
        <QrLink key={link.url} url={link.url}>
          <small>
            Send this to {user.name}. It works once, until {clock(link.expiresAt)}, and ends their earlier links.
          </small>
          {isLoopback(link.url) && (
            <small>This address works only on this machine. For others, start the server with --public-url.</small>
          )}
        </QrLink>
      )}
      <footer>
        <Button label="Back" act={onEnd} />
        <Button label="Remove" aria-disabled={offline} act={remove} />
        <Button label="Make a sign-in link" aria-disabled={offline || inviting} act={invite} />
        <Button label="Change rights" act={() => setEditing(true)} />
      </footer>
      <Devices user={user.id} />
      <Sessions user={user.id} archived={false} />
      <Sessions user={user.id} archived />
    </>
  );
}

function Devices({ user }: { user: string }): JSX.Element {
  const { devices } = usePier();
  const [changes, after] = useRereading();
  const { value } = useLoad(() => devices.list(user), [user, changes]);
  return <DeviceList {...value} onSignOut={({ id }) => after(devices.signOut(id))} />;
}

function Sessions({ user, archived }: { user: string; archived: boolean }): JSX.Element {
  const pier = usePier();
  const [open, setOpen] = useState(false);
  const read = async (cursor: string | undefined): Promise<[SessionSummary[], string | null]> => {
    const page = open ? await pier.list({ user, archived, cursor }) : undefined;
    return [page?.sessions ?? [], page?.next ?? null];
  };
  const { rows = [], error, more } = usePages(read, [user, open]);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>Their {archived && "archived "}sessions</summary>
      <ul className="links">
        {rows.map((session) => (
          <li key={session.id}>
            <a href={linkTo(session.id)}>{titleOf(session)}</a>
            <small>{clock(session.updatedAt)}</small>
          </li>
        ))}
      </ul>
      {rows.length === 0 && <p className="notice">{error ?? "None."}</p>}
      {more && <Button className="more" label="Show more" act={more} />}
    </details>
  );
}
