/** The session's terminals: a pane below the conversation, or on a phone a screen of their own. */

import { ChevronDown, Plus, Trash2 } from "lucide-react";
import { type JSX, type RefObject, useEffect, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import { requireServer, usePier, useSession, useSessionPart, useSnapshot } from "../state/context.ts";
import { terminalsShown } from "../state/panels.ts";
import { messageOf } from "../state/toasts.ts";
import { Button, useOnce } from "../ui/Button.tsx";
import { confirm } from "../ui/Confirm.tsx";
import { IconButton } from "../ui/IconButton.tsx";
import { Modal } from "../ui/Modal.tsx";
import { useBackToClose } from "../util/back.ts";
import { TOUCH, useNarrow } from "../util/viewport.ts";
import { Keys } from "./Keys.tsx";
import { isJustAskedFor, lastChosen, rememberChosen, rememberDrawn } from "./memory.ts";
import { TerminalView } from "./view.ts";
import "./terminal.css";

const hide = (): void => terminalsShown.set("");

/** Only this person's own actions change which terminal is shown, or give one the focus. */
export function Terminals(): JSX.Element {
  const pier = usePier();
  const session = useSession();
  const narrow = useNarrow();
  const { terminals = [] } = useSnapshot();
  const confirmed = useSessionPart(({ view }) => view.confirmed);
  const pane = useRef<HTMLDivElement>(null);
  const [asked] = useState(() => isJustAskedFor(session.id));
  const [chosen, setChosen] = useState(() => {
    const last = lastChosen(session.id);
    const stillOpen = terminals.some(({ id }) => id === last);
    return asked && !stillOpen ? terminals.at(-1)?.id : last;
  });
  const [focusRequests, setFocusRequests] = useState(asked ? 1 : 0);
  const [problem, setProblem] = useState<string>();
  const [opening, openOnce] = useOnce();
  const shown = terminals.find(({ id }) => id === chosen);
  useBackToClose(narrow, hide);
  useEffect(() => rememberChosen(session.id, chosen), [session, chosen]);

  const show = (id: string): void => {
    setChosen(id);
    setFocusRequests((before) => before + 1);
  };
  const choose = (id: string): void => {
    pane.current?.focus();
    show(id);
  };
  const open = (): void =>
    openOnce(async () => {
      pane.current?.focus();
      try {
        requireServer(pier, "A terminal cannot be opened");
        show((await session.terminals.open()).id);
        setProblem(undefined);
      } catch (error) {
        if (shown) throw error;
        setProblem(messageOf(error));
      }
    });
  const end = async (id: string, number: number): Promise<void> => {
    const body = <p>Its shell and whatever runs in it are stopped, for everybody who uses it.</p>;
    if (!(await confirm({ session: session.id, title: `End terminal ${number}?`, body, choices: ["End it"] }))) return;
    requireServer(pier, "A terminal cannot be closed");
    pane.current?.focus();
    await session.terminals.close(id);
    if (!session.snapshot.terminals) hide();
  };

  const start = useEffectEvent(() => {
    rememberDrawn(session.id);
    if (!asked) return;
    if (shown) pane.current?.focus();
    else open();
  });
  useFocusReturn(pane);
  useLayoutEffect(() => start(), []);

  const absence =
    terminals.length === 0
      ? "No terminal is open. The last one has ended."
      : "The terminal that was here has ended. Choose another above.";
  const content = (
    <div ref={pane} className="terminal-pane" tabIndex={-1}>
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
        {shown && <Button icon={Trash2} label="End this terminal" act={() => end(shown.id, shown.number)} />}
        <IconButton icon={ChevronDown} label="Hide the terminals (Ctrl+`)" onClick={hide} />
      </header>
      {shown && <Screen key={shown.id} id={shown.id} offline={!confirmed} pane={pane} focusRequests={focusRequests} />}
      {!shown && (
        <p className="notice" role={problem ? "alert" : "status"}>
          {opening ? "Starting a shell…" : (problem ?? absence)}
        </p>
      )}
    </div>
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

/** When the pane goes while it has the focus, the focus returns to where it last was on the page. */
function useFocusReturn(pane: RefObject<HTMLElement | null>): void {
  useLayoutEffect(() => {
    let last = document.activeElement;
    const note = ({ target }: FocusEvent): void => {
      if (target instanceof Element && !target.closest(".terminals, dialog")) last = target;
    };
    addEventListener("focusin", note);
    return () => {
      removeEventListener("focusin", note);
      if (hasFocus(pane.current) && last instanceof HTMLElement) last.focus();
    };
  }, [pane]);
}

function hasFocus(element: HTMLElement | null): boolean {
  return element?.contains(document.activeElement) ?? false;
}

interface ScreenProps {
  id: string;
  offline: boolean;
  /** It holds the focus while no terminal does, so that keys meant for a shell go nowhere else. */
  pane: RefObject<HTMLElement | null>;
  /** Rises whenever the person asks for a terminal. */
  focusRequests: number;
}

function Screen({ id, offline, pane, focusRequests }: ScreenProps): JSX.Element {
  const session = useSession();
  const narrow = useNarrow();
  const element = useRef<HTMLDivElement>(null);
  const [view, setView] = useState<TerminalView>();
  useEffect(() => {
    if (!element.current) return;
    const opened = new TerminalView(element.current, session, id);
    setView(opened);
    return () => opened.close();
  }, [session, id]);
  useEffect(() => {
    // The person may have gone on to type elsewhere while the shell was starting.
    if (focusRequests > 0 && hasFocus(pane.current)) view?.focus();
  }, [view, pane, focusRequests]);
  useLayoutEffect(
    () => () => {
      if (hasFocus(element.current)) pane.current?.focus();
    },
    [pane],
  );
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
