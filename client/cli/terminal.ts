/** Keeps text from users and models from acting on a terminal. */

import { stripVTControlCharacters } from "node:util";

/** Without escape sequences and control characters, apart from tabs and line feeds. */
export function inert(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\t\n]/gu, "");
}

export function oneLine(text: string): string {
  return inert(text).replace(/\s+/g, " ").trim();
}
