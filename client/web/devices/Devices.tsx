import { type JSX, useReducer, useState } from "react";
import { pairingAdvice } from "../../../protocol/reach.ts";
import type { Device } from "../../index.ts";
import { useNow, usePier, useStatus } from "../state/context.ts";
import { useLoad, usePoll } from "../state/loading.ts";
import { signOutHere } from "../state/signing-out.ts";
import { OfflineNote } from "../ui/Ask.tsx";
import { Button } from "../ui/Button.tsx";
import { Modal } from "../ui/Modal.tsx";
import { QrLink } from "../ui/QrLink.tsx";
import { seconds } from "../util/format.ts";
import { DeviceList } from "./DeviceList.tsx";
import { NewToken } from "./NewToken.tsx";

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
  const [changes, noteChange] = useReducer((count: number) => count + 1, 0);
  const offline = useStatus() !== "live";
  const now = useNow(offer !== undefined);
  const { value, error } = useLoad(() => pier.devices.list(), [changes, usePoll(POLL_MS)]);
  const { devices = [], current } = value ?? {};

  const makeLink = async (): Promise<void> => {
    const earlier = (await pier.devices.list()).devices.map(({ id }) => id);
    setOffer({ ...(await pier.devices.offer()), earlier });
  };
  const signOut = async ({ id, token }: Device): Promise<void> => {
    if (id === current && !token) return signOutHere(pier);
    await pier.devices.signOut(id);
    if (id === paired?.id) setOffer(undefined);
    noteChange();
  };
  const paired = offer && devices.find(({ id, token }) => !token && !offer.earlier.includes(id));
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
      {pier.access.user && <NewToken onMade={noteChange} />}
      <DeviceList devices={devices} current={current} onSignOut={signOut} />
    </Modal>
  );
}
