/** The jobs of one import. They share the file that `readFile` has read. */

import type { Model } from "../../protocol/snapshot.ts";
import { inBatches } from "../common/batches.ts";
import { NO_FACTS } from "../common/entries.ts";
import { type Pack, toPacks } from "../common/packs/pack.ts";
import type { Handlers } from "../common/port/endpoint.ts";
import type { ImportJobs } from "../common/port/to-agent.ts";
import type { Host } from "./port/host.ts";
import { merge } from "./transcript/import/merge.ts";
import { type ParsedFile, parseSessionFile } from "./transcript/import/session-file.ts";
import { Spool } from "./transcript/import/spool.ts";
import { toJson } from "./transcript/json.ts";
import type { ModelLookup } from "./transcript/outline.ts";

/** The packs of one answer. The server stores them in one transaction. */
const BATCH_SIZE = { count: 16, length: 1024 * 1024 };

/** @param closed Resolves when the port has closed. */
export function importHandlers(
  hostOf: () => Host,
  lookUp: (known?: Model | null) => ModelLookup,
  closed: Promise<void>,
): Handlers<ImportJobs> {
  let file: ParsedFile | undefined;
  let batches: Iterator<Pack[], undefined> | undefined;

  function fileRead(): ParsedFile {
    if (!file) throw new Error("No file has been read on this port.");
    return file;
  }

  return {
    async readFile({ bytes, repair }) {
      const spool = repair ? undefined : await Spool.open();
      closed.then(() => spool?.close()).catch(() => {});
      file = await parseSessionFile(hostOf().readBytes(bytes), repair, spool);
      const { id, cwd, timestamp } = file.header;
      const session = { id, cwd, header: toJson(file.header), createdAt: Date.parse(timestamp) || Date.now() };
      return { session, warnings: file.warnings };
    },

    async merge({ facts, entries: stored, output }) {
      const host = hostOf();
      const { entries, ...merged } = await merge(fileRead(), facts, host.readEntries(stored), lookUp(facts.model));
      await host.writeEntries(output, entries);
      return merged;
    },

    async startPacking() {
      const { entries, ...merged } = await merge(fileRead(), NO_FACTS, [], lookUp());
      batches = inBatches(toPacks(entries), ({ length }) => length, BATCH_SIZE);
      return merged;
    },

    nextPacks: () => batches?.next().value ?? null,
  };
}
