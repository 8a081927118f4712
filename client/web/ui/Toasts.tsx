import { X } from "lucide-react";
import type { JSX } from "react";
import { dismissToast, toasts } from "../state/toasts.ts";
import { useSignal } from "../util/signal.ts";
import { IconButton } from "./IconButton.tsx";

/** A longer text may scroll, and so must be able to take the focus. */
const SHORT_TEXT = 200;

export function Toasts(): JSX.Element {
  return (
    <div className="toasts" aria-live="polite">
      {useSignal(toasts).map(({ id, level, text, offer }) => (
        <div key={id} className={`toast ${level}`}>
          <p tabIndex={text.length > SHORT_TEXT || text.includes("\n") ? 0 : undefined}>{text}</p>
          {offer && (
            <button
              type="button"
              onClick={() => {
                offer.take();
                dismissToast(id);
              }}
            >
              {offer.label}
            </button>
          )}
          <IconButton icon={X} label="Dismiss" onClick={() => dismissToast(id)} />
        </div>
      ))}
    </div>
  );
}
