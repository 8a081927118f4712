import { type JSX, useState } from "react";
import { openDevices } from "../devices/open.tsx";
import { type Action, sessionActions } from "../state/actions.ts";
import { usePier, useRights } from "../state/context.ts";
import { modelsScreenOpen } from "../state/models.ts";
import { closeOverlay, openOverlay } from "../state/overlay.ts";
import { linkTo, NEW_SESSION_LINK } from "../state/route.ts";
import { attempt } from "../state/toasts.ts";
import { openTeam } from "../team/open.tsx";
import { Modal } from "../ui/Modal.tsx";
import { type Option, usePicker } from "../ui/Options.tsx";
import { baseName, titleOf } from "../util/format.ts";
import { useSignal } from "../util/signal.ts";
import { TOUCH } from "../util/viewport.ts";
import { Preferences } from "./Preferences.tsx";
import { dateOf, openHit, StillIndexing, useHits } from "./SearchResults.tsx";
import { useSessionList } from "./SessionLists.tsx";

/** Finds commands, sessions and search hits by keyboard. With `menu`, it lists only commands until a query is typed. */
export function Palette({ menu = false }: { menu?: boolean }): JSX.Element {
  const [query, setQuery] = useState("");
  const { admin, owns } = useRights();
  const { user } = usePier().access;
  const own = useSignal(sessionActions);
  const sessions = useSessionList();
  const { rows: hits = [], indexing } = useHits(query);

  const general: Action[] = [
    ...(owns && own.length === 0 ? [{ label: "New session", run: () => location.assign(NEW_SESSION_LINK) }] : []),
    ...(owns && user?.inTeam !== false ? [{ label: "Pair a phone, or sign a device out", run: openDevices }] : []),
    ...(admin ? [{ label: "Set up models", run: () => modelsScreenOpen.set(true) }] : []),
    ...(owns ? [{ label: admin ? "Team, usage and audit log" : "Usage", run: openTeam }] : []),
    { label: "Preferences", run: () => openOverlay(<Preferences />) },
  ];
  const option = (key: string, label: string, hint: string | undefined, run: () => unknown): Option => {
    const choose = (): void => {
      closeOverlay();
      attempt(Promise.resolve(run()));
    };
    return { key, label, hint, choose };
  };
  const go = (session: string) => () => location.assign(linkTo(session));
  const named = [
    ...[...own, ...general].map(({ label, slash, run }) => option(label, label, slash && `/${slash}`, run)),
    ...(owns && (!menu || query) ? sessions : []).map((one) =>
      option(one.id, titleOf(one), baseName(one.cwd), go(one.id)),
    ),
  ].filter(({ label, hint }) => `${label} ${hint ?? ""}`.toLowerCase().includes(query.trim().toLowerCase()));
  const found = hits
    .filter(({ session, item }) => query && (item !== null || !named.some(({ key }) => key === session.id)))
    .map((hit) => {
      const hint = `${dateOf(hit)} · ${titleOf(hit.session)}`;
      return option(`${hit.session.id} ${hit.item}`, hit.snippet, hint, () => openHit(hit, query));
    });
  const picker = usePicker("Commands and sessions", [...named, ...found]);

  // On a phone the menu has no text field, since the keyboard would cover the list.
  const typing = !(menu && TOUCH.matches);
  return (
    <Modal title="Command palette" className="palette">
      {typing && (
        <input
          role="combobox"
          aria-expanded={picker.list !== null}
          aria-label="Command or search"
          placeholder="Type a command, or search"
          maxLength={200}
          value={query}
          {...picker.aria}
          onChange={({ target }) => setQuery(target.value)}
          onKeyDown={picker.onKeyDown}
        />
      )}
      {picker.list ?? <p className="notice">Nothing found.</p>}
      {indexing && <StillIndexing />}
    </Modal>
  );
}
