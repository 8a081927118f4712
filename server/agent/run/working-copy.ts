/** A copy of a session as pi's file, for the extensions that read one. It is written afresh each time the agent loads. */

import { appendFileSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname } from "node:path";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { headerOf, type NewSession } from "../../common/entries.ts";
import type { Log } from "../../common/log.ts";
import type { SessionCopy } from "../patches/session-file.ts";
import { toJson } from "../transcript/json.ts";

export class WorkingCopy implements SessionCopy {
  path: string | undefined;
  private failed = false;
  /** Something that is still running from an earlier load may be reading the old copy, so that is replaced whole. */
  private readonly draft: string;

  constructor(
    private readonly target: string,
    private readonly log: Log,
  ) {
    this.draft = `${target}.new`;
  }

  /** Writes the copy from the stored entries, as they pass on their way to pi. */
  async *copying(session: NewSession, batches: AsyncIterable<string[]>): AsyncGenerator<string[]> {
    this.attempt(() => {
      mkdirSync(dirname(this.target), { recursive: true, mode: 0o700 });
      writeFileSync(this.draft, `${headerOf(session)}\n`, { mode: 0o600 });
    });
    for await (const batch of batches) {
      this.attempt(() => appendFileSync(this.draft, batch.map((json) => `${json}\n`).join("")));
      yield batch;
    }
    this.attempt(() => {
      renameSync(this.draft, this.target);
      this.path = this.target;
    });
  }

  append(entry: SessionEntry): void {
    this.attempt(() => appendFileSync(this.target, `${toJson(entry)}\n`));
  }

  /** A copy with a gap would mislead, so after a failure there is none. */
  private attempt(write: () => void): void {
    if (this.failed) return;
    try {
      write();
    } catch (err) {
      this.failed = true;
      this.path = undefined;
      this.log.warn({ err }, "could not write a session's working copy, so its extensions have no session file");
      for (const file of [this.draft, this.target]) rm(file).catch(() => {});
    }
  }
}
