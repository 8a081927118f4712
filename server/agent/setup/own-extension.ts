/** Recognises `pi-pier/extension`. It connects pi's terminal to the server, so the server's own agents skip it. */

import { readFileSync } from "node:fs";

const ENTRY = /dist[/\\]client[/\\]extension[/\\]index\.js$/;

export function isOwnExtension(path: string): boolean {
  if (!ENTRY.test(path)) return false;
  try {
    return JSON.parse(readFileSync(path.replace(ENTRY, "package.json"), "utf8")).name === "pi-pier";
  } catch {
    return false;
  }
}
