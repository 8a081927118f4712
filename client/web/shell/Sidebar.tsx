import { Command, Plus, Search, Settings, Smartphone } from "lucide-react";
import { type JSX, useState } from "react";
import { openDevices } from "../devices/open.tsx";
import { usePier, useRights } from "../state/context.ts";
import { openOverlay } from "../state/overlay.ts";
import { drawerOpen } from "../state/panels.ts";
import { NEW_SESSION_LINK } from "../state/route.ts";
import { openTeam } from "../team/open.tsx";
import { Button } from "../ui/Button.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { Modal } from "../ui/Modal.tsx";
import { useSignal } from "../util/signal.ts";
import { useNarrow } from "../util/viewport.ts";
import { Palette } from "./Palette.tsx";
import { Preferences } from "./Preferences.tsx";
import { SearchResults } from "./SearchResults.tsx";
import { Archived, PiSessions, Recent } from "./SessionLists.tsx";

export function Sidebar({ current }: { current: string | null }): JSX.Element | null {
  const [query, setQuery] = useState("");
  const narrow = useNarrow();
  const open = useSignal(drawerOpen);
  const { admin, owns } = useRights();
  const { access, directAccess } = usePier();

  const content = (
    <nav className="sidebar" aria-label="Sessions">
      <header className="bar">
        <img src="./icon.svg" alt="" width={22} height={22} />
        <b className="subject">Pier</b>
        <IconButton icon={Command} label="Command palette (Ctrl+K)" onClick={() => openOverlay(<Palette />)} />
        {owns && access.user?.inTeam !== false && <Button icon={Smartphone} label="Pair a phone" act={openDevices} />}
        <IconButton icon={Settings} label="Preferences" onClick={() => openOverlay(<Preferences />)} />
      </header>
      {owns && (
        <>
          <a className="button" href={NEW_SESSION_LINK} onClick={() => drawerOpen.set(false)}>
            <Plus size={16} /> New session
          </a>
          <label className="search">
            <Search size={15} />
            <input
              type="search"
              aria-label="Search"
              placeholder="Search"
              maxLength={200}
              value={query}
              onChange={({ target }) => setQuery(target.value)}
            />
          </label>
          <div className="lists">
            {query.trim() && <SearchResults query={query} />}
            <div hidden={query.trim() !== ""}>
              <Recent current={current} />
              {admin && directAccess && <PiSessions />}
              <Archived current={current} />
            </div>
          </div>
          {access.user && (
            <Button className="more" label={`${access.user.name} · ${admin ? "Team" : "Usage"}`} act={openTeam} />
          )}
        </>
      )}
    </nav>
  );
  if (!narrow) return content;
  return open ? (
    <Modal title="Sessions" className="drawer" onClose={() => drawerOpen.set(false)}>
      {content}
    </Modal>
  ) : null;
}
