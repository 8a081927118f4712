/** Loaded when the first formula is shown. */

import katex from "katex";
import "katex/dist/katex.min.css";

export function typeset(tex: string, element: HTMLElement, displayMode: boolean): void {
  try {
    katex.render(tex, element, { displayMode, strict: "ignore", maxSize: 20 });
  } catch {
    // A half-written formula does not parse, so show its source.
    element.textContent = tex;
  }
}
