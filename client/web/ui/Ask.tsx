import { type FormEvent, type JSX, type ReactNode, useRef } from "react";
import { useStatus } from "../state/context.ts";
import { closeOverlay } from "../state/overlay.ts";
import { useOnce } from "./Button.tsx";
import { Modal } from "./Modal.tsx";

interface Props {
  title: string;
  /** What the button says. */
  verb: string;
  danger?: boolean;
  /** The form changes only this browser's settings, and so works offline. */
  local?: boolean;
  /** The dialog stays open if this is refused, or resolves with false. */
  onSubmit(form: FormData): Promise<unknown>;
  /** False while the form still lacks what it needs. */
  ready?: boolean;
  children: ReactNode;
}

/** A small form in a dialog. It is submitted once, and not while the server is out of reach. */
export function Ask({ title, verb, danger, local = false, ready = true, onSubmit, children }: Props): JSX.Element {
  const [busy, run] = useOnce();
  const offline = useStatus() !== "live" && !local;
  const form = useRef<HTMLFormElement>(null);
  const submit = (event: FormEvent<HTMLFormElement>): void => {
    event.preventDefault();
    if (offline || !ready) return;
    const fields = new FormData(event.currentTarget);
    run(async () => {
      const done = (await onSubmit(fields)) !== false;
      // By now this dialog may have been closed, and another opened.
      if (done && form.current) closeOverlay();
    });
  };
  return (
    <Modal title={title}>
      <form ref={form} className="stack" onSubmit={submit}>
        {children}
        {offline && <OfflineNote sent={busy} />}
        <footer>
          {/* What has been sent cannot be cancelled. */}
          <button type="button" onClick={closeOverlay}>
            {busy ? "Hide" : "Cancel"}
          </button>
          <button
            type="submit"
            className={danger ? "danger" : "primary"}
            aria-disabled={busy || offline || !ready || undefined}
            aria-busy={busy || undefined}
          >
            {verb}
          </button>
        </footer>
      </form>
    </Modal>
  );
}

export function OfflineNote({ sent }: { sent: boolean }): JSX.Element {
  return (
    <p className="callout warning" role="status">
      {sent
        ? "This was sent as the connection was lost. It takes effect when the server is back in reach."
        : "The server is out of reach. This can be done once it is back."}
    </p>
  );
}
