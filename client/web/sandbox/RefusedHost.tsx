import type { JSX } from "react";
import { usePier, useRights, useSession } from "../state/context.ts";
import { Button, useSettled } from "../ui/Button.tsx";

/** The agent chooses when the host changes, so a click that was meant for the one before does nothing. */
export function RefusedHost({ host }: { host: string }): JSX.Element {
  const { sandbox } = useSession();
  const { admin } = useRights();
  const { access } = usePier();
  const inert = !useSettled(host);
  return (
    <div className="callout warning">
      <span role="status">
        The sandbox was not allowed to reach <b>{host}</b>.
        {!admin && ` ${access.user ? "An admin" : "The owner"} can allow it.`}
      </span>
      {admin && (
        <div className="answers">
          <Button label="Allow" aria-disabled={inert} act={() => sandbox.allowDomain(host)} />
          <Button label="Dismiss" aria-disabled={inert} act={() => sandbox.allowDomain(host, false)} />
        </div>
      )}
    </div>
  );
}
