/** Saves a session as a file. */

import { parse } from "content-disposition";
import type { Pier, Session } from "../../index.ts";
import type { Action } from "../state/actions.ts";

/** The browser may still be reading the file after the click. */
const KEEP_MS = 60_000;

export function exportActions(pier: Pier, { id }: Session): Action[] {
  return [
    { label: "Export as a page", slash: "export", run: () => save(pier, id, "html") },
    { label: "Export for pi", run: () => save(pier, id, "jsonl") },
  ];
}

async function save(pier: Pier, id: string, format: "jsonl" | "html"): Promise<void> {
  const response = await pier.export(id, { format });
  const { filename } = parse(response.headers.get("content-disposition") ?? "attachment").parameters;
  // Typed as plain bytes, so that the browser never opens an exported page with the app's origin.
  const file = new Blob([await response.blob()], { type: "application/octet-stream" });
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(file),
    download: filename ?? `${id}.${format}`,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_MS);
}
