/** Loaded when the first formula is shown. */

import katex from "katex";
import "katex/dist/katex.min.css";

export function typeset(tex: string, element: HTMLElement, displayMode: boolean): void {
  try {
    katex.render(tex, element, { displayMode, strict: "ignore", maxSize: 20 });
  } catch {
    // A formula is wrong for as long as it is half written.
    element.textContent = tex;
  }
}
