import { type JSX, useState } from "react";
import { pairingAdvice } from "../../../protocol/reach.ts";
import type { Device } from "../../index.ts";
import { useNow, usePier, useStatus } from "../state/context.ts";
import { useLoad, usePoll } from "../state/loading.ts";
import { signOutHere } from "../state/signing-out.ts";
import { OfflineNote } from "../ui/Ask.tsx";
import { Button, useSettled } from "../ui/Button.tsx";
import { Modal } from "../ui/Modal.tsx";
import { QrLink } from "../ui/QrLink.tsx";
import { clock, seconds } from "../util/format.ts";

/** The server does not announce a new device, and whoever has just scanned a code is waiting to see it. */
const POLL_MS = 1500;

interface Offer {
  url: string;
  expiresAt: number;
  /** The devices that were paired before the link was made. */
  earlier: string[];
}

export function Devices(): JSX.Element {
  const pier = usePier();
  const [offer, setOffer] = useState<Offer>();
  const [signedOut, setSignedOut] = useState<string>();
  const offline = useStatus() !== "live";
  const now = useNow(offer !== undefined);
  const { value, error } = useLoad(() => pier.devices.list(), [signedOut, usePoll(POLL_MS)]);
  const { devices = [], current } = value ?? {};
  const settled = useSettled(devices.map(({ id }) => id).join());

  const makeLink = async (): Promise<void> => {
    const earlier = (await pier.devices.list()).devices.map(({ id }) => id);
    setOffer({ ...(await pier.devices.offer()), earlier });
  };
  const signOut = async ({ id }: Device): Promise<void> => {
    if (id === current) return signOutHere(pier);
    await pier.devices.signOut(id);
    if (id === paired?.id) setOffer(undefined);
    setSignedOut(id);
  };
  const paired = offer && devices.find(({ id }) => !offer.earlier.includes(id));
  const isOpen = offer && !paired && offer.expiresAt > now;
  const advice = offer && pairingAdvice(offer.url);

  return (
    <Modal title="Devices">
      <div className="stack">
        <p>A paired phone or browser can do all that you can, with a token of its own that you can end here.</p>
        {offline && <OfflineNote sent={false} />}
        {isOpen && (
          <QrLink key={offer.url} url={offer.url}>
            <small>Scan this with the device. It works once, for {seconds(offer.expiresAt - now)} more.</small>
          </QrLink>
        )}
        {isOpen && advice && <p className="callout warning">{advice}</p>}
        {offer && !isOpen && <p role="status">{paired ? `${paired.name} is paired.` : "The link has expired."}</p>}
        <footer>
          <Button
            label={isOpen ? "Make another link" : "Pair a device"}
            className={isOpen ? undefined : "primary"}
            aria-disabled={offline}
            act={makeLink}
            data-autofocus
          />
        </footer>
      </div>
      {error && <p className="callout error">{error}</p>}
      {devices.length > 0 && (
        <ul className="links" aria-label="Paired devices">
          {devices.map((device) => (
            <li key={device.id}>
              <span>
                {device.name} {device.id === current && <span className="tag">this one</span>}
                <small>Last used {clock(device.usedAt)}</small>
              </span>
              <Button label="Sign out" aria-disabled={offline || !settled} act={() => signOut(device)} />
            </li>
          ))}
        </ul>
      )}
    </Modal>
  );
}
