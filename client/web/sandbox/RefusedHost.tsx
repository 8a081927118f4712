import type { JSX } from "react";
import { useRights, useSession } from "../state/context.ts";
import { Button, useSettled } from "../ui/Button.tsx";

/** The agent chooses when the host changes, so a click that was meant for the one before does nothing. */
export function RefusedHost({ host }: { host: string }): JSX.Element {
  const { sandbox } = useSession();
  const { owns } = useRights();
  const inert = !useSettled(host);
  return (
    <div className="callout warning">
      <span role="status">
        The sandbox was not allowed to reach <b>{host}</b>.{!owns && " The owner can allow it."}
      </span>
      {owns && (
        <div className="answers">
          <Button label="Allow" aria-disabled={inert} act={() => sandbox.allowDomain(host)} />
          <Button label="Dismiss" aria-disabled={inert} act={() => sandbox.allowDomain(host, false)} />
        </div>
      )}
    </div>
  );
}
