/** A folder for each sandboxed session. The sandbox can write to the three folders in it, and not to the folder itself. */

import { execFile } from "node:child_process";
import { rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { SessionFolders } from "../common/session-folders.ts";

/** A clone is made before its session is stored, and may take this long. */
const MAKING_MS = 60 * 60_000;

export class SandboxFolders extends SessionFolders {
  /** The sessions whose folders are being removed. Their sandboxes must not start. */
  readonly removing = new Set<string>();

  /** @param stop Resolves when nothing runs in the session's sandbox. */
  constructor(
    root: string,
    private readonly stop: (session: string) => Promise<void>,
  ) {
    super(root);
  }

  /** Holds the clone, which has its project's name. */
  clonesOf(session: string): string {
    return join(this.folderOf(session), "clone");
  }

  /** A process that was still running could put a link in the place of a folder that is being emptied. */
  override async remove(session: string): Promise<void> {
    this.removing.add(session);
    try {
      await this.stop(session);
      await removeTree(this.folderOf(session));
    } finally {
      this.removing.delete(session);
    }
  }

  override sweep(exists: (session: string) => Promise<boolean>): Promise<void> {
    const isNew = async (session: string): Promise<boolean> => {
      const found = await stat(this.folderOf(session)).catch(() => undefined);
      return found !== undefined && Date.now() - found.mtimeMs < MAKING_MS;
    };
    return super.sweep(async (session) => (await isNew(session)) || exists(session));
  }
}

/** Neither step follows a link. Some tools, such as Go's, leave folders that their owner may not write to. */
async function removeTree(folder: string): Promise<void> {
  await promisify(execFile)("chmod", ["-R", "u+rwX", "--", folder]).catch(() => {});
  await rm(folder, { recursive: true, force: true, maxRetries: 3 });
}
