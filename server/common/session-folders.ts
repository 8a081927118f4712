/** A folder for each session, for files that go when the session does: its working copy, or its attachments. */

import { hash } from "node:crypto";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";

export class SessionFolders {
  constructor(readonly root: string) {}

  folderOf(session: string): string {
    return join(this.root, folderName(session));
  }

  /** The session's working copy. Extensions may put files of their own beside it. */
  fileOf(session: string): string {
    return join(this.folderOf(session), "session.jsonl");
  }

  remove(session: string): Promise<void> {
    return rm(this.folderOf(session), { recursive: true, force: true, maxRetries: 3 });
  }

  /** Removes the folders of sessions that were deleted on another node, or just before a crash. */
  async sweep(exists: (session: string) => Promise<boolean>): Promise<void> {
    for (const name of await readdir(this.root).catch(() => [])) {
      const session = name.slice(0, name.lastIndexOf("-"));
      if (folderName(session) === name && !(await exists(session))) await this.remove(session);
    }
  }
}

/** The hash keeps apart two ids that differ only in case, which some file systems ignore. */
function folderName(session: string): string {
  return `${session}-${hash("sha256", session).slice(0, 8)}`;
}
