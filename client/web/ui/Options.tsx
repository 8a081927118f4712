/** A list that is walked with the arrow keys while the focus stays in a text box. */

import { type AriaAttributes, type JSX, type KeyboardEvent, useId, useState } from "react";

export interface Option {
  key: string;
  label: string;
  hint?: string | undefined;
  /** The option is not highlighted, and Enter does not choose it, until the person has moved to it. */
  doubtful?: boolean | undefined;
  choose(): void;
}

export interface Picker {
  list: JSX.Element | null;
  /** Attributes to put on the text box. */
  aria: AriaAttributes;
  /** Returns whether the list handled the key. */
  onKeyDown(event: KeyboardEvent): boolean;
}

/** @param choosers The keys that choose the active option. */
export function usePicker(label: string, options: Option[], choosers = ["Enter"]): Picker {
  const id = useId();
  const [activeKey, setActiveKey] = useState<string>();
  const movedTo = options.findIndex(({ key }) => key === activeKey);
  const active = movedTo === -1 && !options[0]?.doubtful ? 0 : movedTo;
  if (options.length === 0) return { list: null, aria: {}, onKeyDown: () => false };

  const onKeyDown = (event: KeyboardEvent): boolean => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (isComposing(event) || event.shiftKey || (!step && !choosers.includes(event.key))) return false;
    if (event.key === "Enter" && active === -1) return false;
    event.preventDefault();
    if (!step) {
      options[Math.max(active, 0)]?.choose();
      setActiveKey(undefined);
      return true;
    }
    const next = ((active === -1 && step < 0 ? 0 : active) + step + options.length) % options.length;
    setActiveKey(options[next]?.key);
    document.getElementById(`${id}-${next}`)?.scrollIntoView({ block: "nearest" });
    return true;
  };

  const list = (
    <div id={id} className="options" role="listbox" aria-label={label} tabIndex={0}>
      {options.map((option, index) => (
        <button
          type="button"
          key={option.key}
          id={`${id}-${index}`}
          role="option"
          aria-selected={index === active}
          tabIndex={-1}
          onMouseDown={(event) => event.preventDefault()}
          onClick={option.choose}
        >
          <span>{option.label}</span>
          {option.hint && <small>{option.hint}</small>}
        </button>
      ))}
    </div>
  );
  const aria = {
    "aria-controls": id,
    "aria-activedescendant": active === -1 ? undefined : `${id}-${active}`,
    "aria-autocomplete": "list",
  } as const;
  return { list, aria, onKeyDown };
}

/** Safari ends an IME composition before it delivers the Enter that ended it, and gives that Enter this key code. */
const IME_KEY_CODE = 229;

export function isComposing(event: KeyboardEvent): boolean {
  return event.nativeEvent.isComposing || event.keyCode === IME_KEY_CODE;
}
