/** A list that is walked with the arrow keys while the focus stays in a text box. */

import { type AriaAttributes, type JSX, type KeyboardEvent, useId, useState } from "react";

export interface Option {
  key: string;
  label: string;
  hint?: string | undefined;
  choose(): void;
}

export interface Picker {
  list: JSX.Element | null;
  /** For the text box. */
  aria: AriaAttributes;
  /** Says whether the key was the list's. */
  onKeyDown(event: KeyboardEvent): boolean;
}

/** @param choosers The keys that choose the active option. */
export function usePicker(label: string, options: Option[], choosers = ["Enter"]): Picker {
  const id = useId();
  const [activeKey, setActiveKey] = useState<string>();
  const active = Math.max(
    0,
    options.findIndex(({ key }) => key === activeKey),
  );
  if (options.length === 0) return { list: null, aria: {}, onKeyDown: () => false };

  const onKeyDown = (event: KeyboardEvent): boolean => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (isComposing(event) || event.shiftKey || (!step && !choosers.includes(event.key))) return false;
    event.preventDefault();
    if (!step) {
      options[active]?.choose();
      return true;
    }
    const next = (active + step + options.length) % options.length;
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
    "aria-activedescendant": `${id}-${active}`,
    "aria-autocomplete": "list",
  } as const;
  return { list, aria, onKeyDown };
}

/** Safari ends a composition before the Enter that ends it arrives, and gives that key this code. */
const IME_KEY_CODE = 229;

export function isComposing(event: KeyboardEvent): boolean {
  return event.nativeEvent.isComposing || event.keyCode === IME_KEY_CODE;
}
