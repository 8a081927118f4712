import { X } from "lucide-react";
import type { JSX } from "react";
import { useSignal } from "../state/signal.ts";
import { dismissToast, toasts } from "../state/toasts.ts";
import { IconButton } from "./IconButton.tsx";

export function Toasts(): JSX.Element {
  return (
    <div className="toasts" aria-live="polite">
      {useSignal(toasts).map(({ id, level, text }) => (
        <div key={id} className={`toast ${level}`}>
          <p>{text}</p>
          <IconButton icon={X} label="Dismiss" onClick={() => dismissToast(id)} />
        </div>
      ))}
    </div>
  );
}
