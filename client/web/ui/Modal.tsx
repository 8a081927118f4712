import { X } from "lucide-react";
import { type JSX, type ReactNode, useLayoutEffect, useRef } from "react";
import { closeOverlay } from "../state/overlay.ts";
import { ClickShield } from "./ClickShield.tsx";
import { IconButton } from "./IconButton.tsx";
import { Toasts } from "./Toasts.tsx";

interface Props {
  title: string;
  /** A dialog with a class draws its own heading. */
  className?: string;
  onClose?(): void;
  children: ReactNode;
}

const BEING_WRITTEN = "textarea, [data-keep-open]";

/** The browser's own dialog, which traps the focus, gives it back, and closes on Escape. */
export function Modal({ title, className, onClose = closeOverlay, children }: Props): JSX.Element {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("[data-autofocus]")?.focus();
    return () => dialog?.close();
  }, []);

  return (
    <dialog
      ref={ref}
      className={className ?? "modal"}
      aria-label={title}
      onCancel={onClose}
      // A stray click must not throw away a text that is being written.
      onPointerDown={({ target }) => target === ref.current && !ref.current.querySelector(BEING_WRITTEN) && onClose()}
    >
      <div className="sheet">
        {!className && (
          <header>
            <h2>{title}</h2>
            <IconButton icon={X} label="Close" onClick={onClose} />
          </header>
        )}
        {children}
      </div>
      {/* The page's own toasts and click shield are behind the dialog. */}
      <Toasts />
      <ClickShield />
    </dialog>
  );
}
