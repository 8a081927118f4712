import type { JSX } from "react";
import type { Device } from "../../index.ts";
import { useStatus } from "../state/context.ts";
import { Button, useSettled } from "../ui/Button.tsx";
import { clock } from "../util/format.ts";

interface Props {
  devices?: Device[];
  /** The id of this browser's own device. */
  current?: string | null;
  onSignOut(device: Device): Promise<unknown>;
}

export function DeviceList({ devices = [], current, onSignOut }: Props): JSX.Element | null {
  const offline = useStatus() !== "live";
  const settled = useSettled(devices.map(({ id }) => id).join());
  if (devices.length === 0) return null;
  return (
    <ul className="links" aria-label="Paired devices">
      {devices.map((device) => (
        <li key={device.id}>
          <span>
            {device.name} {device.token && <span className="tag">token</span>}{" "}
            {device.id === current && <span className="tag">this one</span>}
            <small>{describe(device)}</small>
          </span>
          <Button
            label={device.token ? "Revoke" : "Sign out"}
            aria-disabled={offline || !settled}
            act={() => onSignOut(device)}
          />
        </li>
      ))}
    </ul>
  );
}

function describe({ usedAt, token }: Device): string {
  const parts = [
    `Last used ${clock(usedAt)}`,
    token?.workspace && `only in ${token.workspace}`,
    token?.expiresAt && `until ${clock(token.expiresAt)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}
