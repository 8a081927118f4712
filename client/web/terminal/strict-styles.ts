/**
 * Lets xterm.js work under the page's content security policy, which forbids inline styles.
 *
 * xterm.js writes `<style>` elements and `style` attributes. The policy allows the same styles through the CSS object
 * model, so they are passed on to that. Its `documentOverride` option would be the place, but it ignores that for both.
 */

import type { Terminal } from "@xterm/xterm";

// Each run of text on a row is a span, and those with exact colours get a `style` attribute.
HTMLSpanElement.prototype.setAttribute = function (this: HTMLSpanElement, name: string, value: string): void {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

/** Opens the terminal in `parent`. Returns a function that removes its style sheets. */
export function openUnderPolicy(terminal: Terminal, parent: HTMLElement): () => void {
  const sheets: CSSStyleSheet[] = [];
  const createElement = (tag: string): HTMLElement => {
    const element = Document.prototype.createElement.call(document, tag === "style" ? "template" : tag);
    if (tag !== "style") return element;
    const sheet = new CSSStyleSheet();
    sheets.push(sheet);
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
    return Object.defineProperty(element, "textContent", { set: (text: string) => sheet.replaceSync(text) });
  };

  // xterm.js makes all its style elements as it opens.
  Object.assign(document, { createElement });
  try {
    terminal.open(parent);
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }
  return () => {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => !sheets.includes(sheet));
  };
}
