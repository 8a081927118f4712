/** Saves a session as a file. */

import type { Pier, Session } from "../../index.ts";
import type { Action } from "../state/actions.ts";
import { download } from "../util/download.ts";

export function exportActions(pier: Pier, { id }: Session): Action[] {
  return [
    { label: "Export as a page", slash: "export", run: () => save(pier, id, "html") },
    { label: "Export for pi", run: () => save(pier, id, "jsonl") },
  ];
}

async function save(pier: Pier, id: string, format: "jsonl" | "html"): Promise<void> {
  await download(await pier.export(id, { format }), `${id}.${format}`);
}
