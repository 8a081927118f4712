/** What the server can do with pi's formats without loading pi. */

import type { Facts } from "../common/entries.ts";
import type { OutsideEntries, StoredEntries } from "../common/outside-entries.ts";
import { renderHtml } from "./export/html.ts";
import { removeOutputFiles } from "./patches/output-files.ts";
import { appendEntries } from "./transcript/entries.ts";
import { OutsideTranscript } from "./transcript/outside.ts";

export const TRANSCRIPTS = {
  appendEntries,
  outsideEntries: (facts: Facts, stored: StoredEntries): OutsideEntries => new OutsideTranscript(facts, stored),
  removeOutputFiles,
  renderHtml,
};
