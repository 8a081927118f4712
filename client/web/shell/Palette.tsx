import { type JSX, useState } from "react";
import { type Action, sessionActions } from "../session/actions.tsx";
import { useRights } from "../state/context.ts";
import { baseName, titleOf } from "../state/format.ts";
import { closeOverlay, openOverlay } from "../state/overlay.ts";
import { linkTo, NEW_SESSION_LINK } from "../state/route.ts";
import { useSignal } from "../state/signal.ts";
import { attempt } from "../state/toasts.ts";
import { TOUCH } from "../state/viewport.ts";
import { Modal } from "../ui/Modal.tsx";
import { type Option, usePicker } from "../ui/Options.tsx";
import { Preferences } from "./Preferences.tsx";
import { useHits } from "./SearchResults.tsx";
import { useSessionList } from "./SessionLists.tsx";

/** Commands, sessions and search, by keyboard. As a `menu`, it starts with the commands alone. */
export function Palette({ menu = false }: { menu?: boolean }): JSX.Element {
  const [query, setQuery] = useState("");
  const { owns } = useRights();
  const own = useSignal(sessionActions);
  const sessions = useSessionList();
  const hits = useHits(query).rows ?? [];

  const general: Action[] = [
    ...(owns && own.length === 0 ? [{ label: "New session", run: () => location.assign(NEW_SESSION_LINK) }] : []),
    { label: "Preferences", run: () => openOverlay(<Preferences />) },
  ];
  const option = (key: string, label: string, hint: string | undefined, run: () => unknown): Option => {
    const choose = (): void => {
      closeOverlay();
      attempt(Promise.resolve(run()));
    };
    return { key, label, hint, choose };
  };
  const go = (session: string, item?: string | null) => () => location.assign(linkTo(session, item));
  const named = [
    ...[...own, ...general].map(({ label, slash, run }) => option(label, label, slash && `/${slash}`, run)),
    ...(owns && (!menu || query) ? sessions : []).map((one) =>
      option(one.id, titleOf(one), baseName(one.cwd), go(one.id)),
    ),
  ].filter(({ label, hint }) => `${label} ${hint ?? ""}`.toLowerCase().includes(query.trim().toLowerCase()));
  const found = hits
    .filter(({ session, item }) => query && (item !== null || !named.some(({ key }) => key === session.id)))
    .map(({ session, item, snippet }) =>
      option(`${session.id} ${item}`, snippet, titleOf(session), go(session.id, item)),
    );
  const picker = usePicker("Commands and sessions", [...named, ...found]);

  // On a phone the list takes the focus, since the keyboard would cover it.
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
    </Modal>
  );
}
