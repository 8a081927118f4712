/** The session's terminals: a pane below the conversation, or on a phone a screen of their own. */

import { ChevronDown, Plus, Trash2 } from "lucide-react";
import { type JSX, useEffect, useEffectEvent, useRef, useState } from "react";
import { requireServer, usePier, useSession, useSessionPart, useSnapshot } from "../state/context.ts";
import { terminalsShown } from "../state/panels.ts";
import { messageOf } from "../state/toasts.ts";
import { Button, useOnce } from "../ui/Button.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { Modal } from "../ui/Modal.tsx";
import { useBackToClose } from "../util/back.ts";
import { remember, storageKey } from "../util/signal.ts";
import { TOUCH, useNarrow } from "../util/viewport.ts";
import { Keys } from "./Keys.tsx";
import { TerminalView } from "./view.ts";
import "./terminal.css";

const CHOSEN_KEY = storageKey("terminal");

const hide = (): void => terminalsShown.set("");

export function Terminals(): JSX.Element {
  const pier = usePier();
  const session = useSession();
  const narrow = useNarrow();
  const { terminals = [] } = useSnapshot();
  const confirmed = useSessionPart(({ view }) => view.confirmed);
  const [chosen, setChosen] = useState(sessionStorage.getItem(CHOSEN_KEY));
  const [problem, setProblem] = useState<string>();
  const [opening, openOnce] = useOnce();
  const shown = terminals.find(({ id }) => id === chosen) ?? terminals.at(-1);
  useBackToClose(narrow, hide);

  const choose = (id: string): void => {
    setChosen(id);
    remember(CHOSEN_KEY, id, sessionStorage);
  };
  const open = (): void =>
    openOnce(async () => {
      try {
        requireServer(pier, "A terminal cannot be opened");
        choose((await session.terminals.open()).id);
        setProblem(undefined);
      } catch (error) {
        if (shown) throw error;
        setProblem(messageOf(error));
      }
    });
  // A pane that is opened with no terminal starts one.
  const openFirst = useEffectEvent(() => terminals.length === 0 && open());
  useEffect(() => void openFirst(), []);
  const closeShown = async (id: string): Promise<void> => {
    requireServer(pier, "A terminal cannot be closed");
    await session.terminals.close(id);
    if (!session.snapshot.terminals) hide();
  };

  const content = (
    <>
      <header className="bar">
        <div className="terminal-tabs">
          {terminals.map(({ id, number }) => (
            <button key={id} type="button" className="tab" aria-pressed={id === shown?.id} onClick={() => choose(id)}>
              Terminal {number}
            </button>
          ))}
        </div>
        <IconButton icon={Plus} label="New terminal" aria-disabled={opening || undefined} onClick={open} />
        <span className="subject" />
        {shown && <Button icon={Trash2} label="End this terminal" act={() => closeShown(shown.id)} />}
        <IconButton icon={ChevronDown} label="Hide the terminals (Ctrl+`)" onClick={hide} />
      </header>
      {shown && <Screen key={shown.id} id={shown.id} offline={!confirmed} />}
      {!shown && (
        <p className="notice" role={problem ? "alert" : "status"}>
          {opening ? "Starting a shell…" : (problem ?? "No terminal is open. The last one has ended.")}
        </p>
      )}
    </>
  );
  if (narrow) {
    return (
      <Modal title="Terminals" className="panel terminals" onClose={hide}>
        {content}
      </Modal>
    );
  }
  return (
    <section className="terminals" aria-label="Terminals">
      {content}
    </section>
  );
}

function Screen({ id, offline }: { id: string; offline: boolean }): JSX.Element {
  const session = useSession();
  const narrow = useNarrow();
  const element = useRef<HTMLDivElement>(null);
  const [view, setView] = useState<TerminalView>();
  useEffect(() => {
    if (!element.current) return;
    const opened = new TerminalView(element.current, session, id);
    opened.focus();
    setView(opened);
    return () => opened.close();
  }, [session, id]);
  return (
    <>
      <div className="terminal-frame">
        <div ref={element} className="terminal-screen" />
        {offline && (
          <p className="banner warning" role="status">
            Offline. This screen may be out of date, and keys are not sent.
          </p>
        )}
      </div>
      {view && (narrow || TOUCH.matches) && <Keys view={view} />}
    </>
  );
}
