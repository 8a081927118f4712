/** A button that sends a command. Until the answer arrives, it shows a spinner and ignores clicks. */

import { LoaderCircle, type LucideIcon } from "lucide-react";
import { type ComponentProps, type JSX, useRef, useState } from "react";
import { attempt } from "../state/toasts.ts";
import { useElapsed } from "../util/elapsed.ts";
import { DOUBLE_CLICK_MS } from "./ClickShield.tsx";

interface Props extends Omit<ComponentProps<"button">, "onClick"> {
  /** If this throws or rejects, the error is shown to the person. */
  act(): unknown;
  /** With an icon, `label` is the button's accessible name and is not drawn. */
  icon?: LucideIcon;
  label: string;
}

export function Button({ act, icon: Icon, label, ...rest }: Props): JSX.Element {
  const [busy, run] = useOnce();
  const inert = busy || rest["aria-disabled"] === true;
  const Drawn = busy ? LoaderCircle : Icon;
  return (
    <button
      type="button"
      {...(Icon && { className: "icon", "aria-label": label, title: label })}
      {...rest}
      // Unlike `disabled`, this lets the button keep the focus.
      aria-disabled={inert || undefined}
      aria-busy={busy || undefined}
      onClick={() => inert || run(act)}
    >
      {Drawn && <Drawn size={Icon ? 17 : 14} className={busy ? "waiting" : undefined} />}
      {!Icon && label}
    </button>
  );
}

/**
 * For controls that can appear or move without this person doing anything. Keep them `aria-disabled` until this returns
 * true, so that a click meant for what was there before does nothing.
 *
 * @param place A value that changes whenever the controls may have moved.
 */
export function useSettled(place?: string): boolean {
  return useElapsed(DOUBLE_CLICK_MS, place);
}

/** Returns whether an action is under way, and a function that starts an action only if none is under way. */
export function useOnce(): [busy: boolean, run: (action: () => unknown) => void] {
  const [busy, setBusy] = useState(false);
  // State would not be set yet when a second event comes in the same frame.
  const underWay = useRef(false);
  const mark = (now: boolean): void => {
    underWay.current = now;
    setBusy(now);
  };
  const run = (action: () => unknown): void => {
    if (underWay.current) return;
    mark(true);
    attempt((async () => action())().finally(() => mark(false)));
  };
  return [busy, run];
}
