/** What the server can do with pi's formats without loading pi. */

import { renderHtml } from "./export/html.ts";
import { removeOutputFiles } from "./patches/output-files.ts";
import { appendEntries } from "./transcript/entries.ts";

export const TRANSCRIPTS = { appendEntries, removeOutputFiles, renderHtml };
