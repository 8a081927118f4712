import type { JSX, ReactNode } from "react";
import { closeOverlay } from "../state/overlay.ts";
import { attempt } from "../state/toasts.ts";
import { Modal } from "./Modal.tsx";

interface Props {
  title: string;
  /** What the button says. */
  verb: string;
  danger?: boolean;
  /** The dialog stays open if this is refused. */
  onSubmit(form: FormData): Promise<unknown>;
  children: ReactNode;
}

/** A small form in a dialog. */
export function Ask({ title, verb, danger, onSubmit, children }: Props): JSX.Element {
  return (
    <Modal title={title}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          attempt(onSubmit(new FormData(event.currentTarget)).then(closeOverlay));
        }}
      >
        {children}
        <footer>
          <button type="button" onClick={closeOverlay}>
            Cancel
          </button>
          <button type="submit" className={danger ? "danger" : "primary"}>
            {verb}
          </button>
        </footer>
      </form>
    </Modal>
  );
}
