import { ArrowDown, ArrowLeft, ArrowRight, ArrowUp } from "lucide-react";
import type { JSX } from "react";
import { IconButton } from "../ui/IconButton.tsx";
import { useSignal } from "../util/signal.ts";
import type { TerminalView } from "./view.ts";

const ARROWS = [
  ["left", ArrowLeft],
  ["down", ArrowDown],
  ["up", ArrowUp],
  ["right", ArrowRight],
] as const;

/** The keys that a touch keyboard lacks. Pressing one leaves the focus in the terminal, so the keyboard stays up. */
export function Keys({ view }: { view: TerminalView }): JSX.Element {
  const control = useSignal(view.control);
  const toggleControl = (): void => {
    view.control.set(!control);
    view.focus();
  };
  return (
    <div className="terminal-keys" role="toolbar" aria-label="Keys" onMouseDown={(event) => event.preventDefault()}>
      <button type="button" onClick={() => view.press("\x1b")}>
        Esc
      </button>
      <button type="button" onClick={() => view.press("\t")}>
        Tab
      </button>
      <button type="button" aria-pressed={control} onClick={toggleControl}>
        Ctrl
      </button>
      {ARROWS.map(([arrow, icon]) => (
        <IconButton
          key={arrow}
          icon={icon}
          className=""
          label={`Arrow ${arrow}`}
          onClick={() => view.pressArrow(arrow)}
        />
      ))}
    </div>
  );
}
