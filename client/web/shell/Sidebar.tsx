import { Command, Plus, Search, Settings } from "lucide-react";
import { type JSX, useState } from "react";
import { useRights } from "../state/context.ts";
import { openOverlay } from "../state/overlay.ts";
import { NEW_SESSION_LINK } from "../state/route.ts";
import { Signal, useSignal } from "../state/signal.ts";
import { useNarrow } from "../state/viewport.ts";
import { IconButton } from "../ui/IconButton.tsx";
import { Modal } from "../ui/Modal.tsx";
import { Palette } from "./Palette.tsx";
import { Preferences } from "./Preferences.tsx";
import { SearchResults } from "./SearchResults.tsx";
import { Archived, PiSessions, Recent } from "./SessionLists.tsx";

/** On a narrow screen the sidebar is a drawer. */
export const drawerOpen = new Signal(false);

export function Sidebar({ current }: { current: string | null }): JSX.Element | null {
  const [query, setQuery] = useState("");
  const narrow = useNarrow();
  const open = useSignal(drawerOpen);
  const { owns } = useRights();

  const content = (
    <nav className="sidebar" aria-label="Sessions">
      <header className="bar">
        <img src="./icon.svg" alt="" width={22} height={22} />
        <b className="subject">Pier</b>
        <IconButton icon={Command} label="Command palette (Ctrl+K)" onClick={() => openOverlay(<Palette />)} />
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
              <PiSessions />
              <Archived current={current} />
            </div>
          </div>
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
