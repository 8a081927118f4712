import type { JSX } from "react";
import type { AuditEvent } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { usePages } from "../state/loading.ts";
import { linkTo } from "../state/route.ts";
import { Button } from "../ui/Button.tsx";
import { clock } from "../util/format.ts";
import { useRereading } from "./rereading.ts";

export function AuditLog(): JSX.Element {
  const { team } = usePier();
  const [changes] = useRereading();
  const read = async (cursor: string | undefined): Promise<[AuditEvent[], string | null]> => {
    const { events, next } = await team.audit({ cursor });
    return [events, next];
  };
  const { rows, error, more } = usePages(read, [changes]);
  if (!rows?.length) return <p className="notice">{error ?? (rows ? "Nothing has been recorded yet." : "Reading…")}</p>;
  return (
    <>
      <ul className="links" aria-label="Audit log">
        {rows.map(({ id, time, type, by, user, text, session }) => (
          <li key={id}>
            <span>
              <b>{by}</b> {text}
              <small>
                {clock(time)}
                {/* Whoever has the owner token chooses their own name. */}
                {user === null && by !== "Owner" && type !== "sign_in_refused" && " · with the owner's rights"}
                {session && " · "}
                {session && (type === "session_deleted" ? session : <a href={linkTo(session)}>Open the session</a>)}
              </small>
            </span>
          </li>
        ))}
      </ul>
      {more && <Button className="more" label="Show more" act={more} />}
    </>
  );
}
