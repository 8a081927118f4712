import { ChevronRight } from "lucide-react";
import { type JSX, type ReactNode, use, useSyncExternalStore } from "react";
import { MemoryContext } from "../memory.ts";

interface Props {
  id: string;
  className: string;
  /** Whether the card is open until the reader opens or closes it. */
  openByItself?: boolean;
  heading: ReactNode;
  children?: ReactNode;
}

export function Card({ id, className, openByItself = false, heading, children }: Props): JSX.Element {
  const memory = use(MemoryContext);
  const choice = useSyncExternalStore(memory.choices.subscribe, () => memory.choices.get().get(id));
  const open = choice ?? (openByItself || memory.leftOpen.has(id));
  return (
    <div className={`card ${className}`} data-open-card={open ? id : undefined}>
      <button type="button" className="card-heading" aria-expanded={open} onClick={() => memory.choose(id, !open)}>
        <ChevronRight size={14} className="chevron" />
        {heading}
      </button>
      {open && children && <div className="card-body">{children}</div>}
    </div>
  );
}
