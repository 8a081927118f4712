/**
 * Marks a search's words in the row that contains this component. The marks are boxes drawn over the text, since the
 * text's elements belong to React, and Safari before 17.2 has no other way to mark a range.
 */

import { type JSX, useLayoutEffect, useRef, useState } from "react";
import { findWords } from "../../text/words.ts";
import type { HitRow } from "./hit.ts";
import { boxesOf, type FoundRanges, findRanges, reveal } from "./ranges.ts";
import type { Scrolling } from "./scrolling.ts";

/** How much of the text is quoted on each side of words that the row does not draw. */
const QUOTED = { characters: 160, lines: 3 };

interface Props {
  hit: HitRow;
  query: string;
  scrolling: Scrolling;
  /** Called with the distance from the top of the row down to the words. */
  onFound(depth: number): void;
}

export function Marks({ hit, query, scrolling, onFound }: Props): JSX.Element {
  const ref = useRef<HTMLDivElement>(null);
  // A card draws only the start of a long file, only the changes of a write, and no output of a write that worked.
  const [undrawn, setUndrawn] = useState(false);

  useLayoutEffect(() => {
    const layer = ref.current;
    const row = layer?.parentElement;
    if (!layer || !row) return;
    let found: FoundRanges = { ranges: [], best: undefined, score: 0 };
    const draw = (): void => {
      const origin = row.getBoundingClientRect();
      const boxes = found.ranges.flatMap((range) => boxesOf(range, row));
      layer.replaceChildren(...boxes.map((box) => markAt(box, origin)));
    };
    const place = (): void => {
      if (found.best && scrolling.holding) {
        reveal(found.best, row);
        onFound(found.best.getBoundingClientRect().top - row.getBoundingClientRect().top);
      }
      draw();
    };
    const search = (): void => {
      found = findRanges(row, query, ".quoted");
      const lacksWords = found.score < hit.score && !row.querySelector(".card > [aria-expanded=false]");
      const quotation = row.querySelector(".quoted pre");
      if (lacksWords && quotation) found = findRanges(quotation, query);
      setUndrawn(lacksWords);
      place();
    };

    const changed = new MutationObserver((changes) => changes.some(({ target }) => target !== layer) && search());
    changed.observe(row, { subtree: true, childList: true, characterData: true });
    const resized = new ResizeObserver(place);
    resized.observe(row);
    row.addEventListener("scroll", draw, { capture: true });
    search();
    return () => {
      changed.disconnect();
      resized.disconnect();
      row.removeEventListener("scroll", draw, { capture: true });
    };
  }, [hit, query, scrolling, onFound]);

  return (
    <>
      {undrawn && (
        <figure className="quoted">
          <figcaption>Found in a part that is not shown above</figcaption>
          <pre>{quote(hit.text, query)}</pre>
        </figure>
      )}
      <div ref={ref} className="marks" aria-hidden />
    </>
  );
}

function markAt({ left, top, width, height }: DOMRect, origin: DOMRect): HTMLElement {
  const mark = document.createElement("span");
  mark.style.left = `${left - origin.left}px`;
  mark.style.top = `${top - origin.top}px`;
  mark.style.width = `${width}px`;
  mark.style.height = `${height}px`;
  return mark;
}

function quote(text: string, query: string): string {
  const { start = 0, end = 0 } = findWords(text, query).best ?? {};
  const before = text.slice(Math.max(0, start - QUOTED.characters), start).split("\n");
  const after = text.slice(end, end + QUOTED.characters).split("\n");
  const [lead, tail] = [before.slice(-QUOTED.lines).join("\n"), after.slice(0, QUOTED.lines).join("\n")];
  const opening = lead.length < start ? "…" : "";
  const closing = end + tail.length < text.length ? "…" : "";
  return opening + lead + text.slice(start, end) + tail + closing;
}
