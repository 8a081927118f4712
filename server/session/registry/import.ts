/** Imports pi's session files. */

import pLimit from "p-limit";
import type { Imported } from "../../../protocol/commands.ts";
import type { Addition } from "../../common/port/to-agent.ts";
import { UNKEYED } from "../../store/receipts.ts";
import type { Deps } from "../deps.ts";
import { type SessionFile, withSessionFile } from "../port/jobs.ts";
import type { Sessions } from "./sessions.ts";

const DIVERGED = "the session had gone on in Pier too; that part is kept, as another branch";

export class Importer {
  /** Imports run one at a time, since each holds its file in memory, and two files may be of the same session. */
  private readonly imports = pLimit(1);

  constructor(
    private readonly deps: Deps,
    private readonly sessions: Sessions,
  ) {}

  /**
   * @param directory Replaces the directory that the file names.
   * @param repair Saves what can be read of a damaged file, which is otherwise refused.
   */
  import(bytes: AsyncIterable<Uint8Array>, directory: string | undefined, repair = false): Promise<Imported> {
    return this.imports(async () => {
      const cwd = directory === undefined ? undefined : await this.deps.directories.resolve(directory);
      return withSessionFile(this.deps, { bytes, repair }, (file) => this.store(file, cwd));
    });
  }

  private async store(file: SessionFile, cwd: string | undefined): Promise<Imported> {
    const { id } = file.session;
    const known = await this.deps.store.read(id);
    const { added, diverged } = await (known ? this.update(file, cwd) : this.create(file, cwd));
    return { session: id, added, warnings: diverged ? [...file.warnings, DIVERGED] : file.warnings };
  }

  private async create(file: SessionFile, cwd = file.session.cwd): Promise<Addition> {
    const addition = await file.beyond();
    // An imported session is sorted in the list by when it was last used, not by when it was imported.
    const time = Math.min(addition.time || file.session.createdAt, this.deps.clock.now());
    await this.sessions.create(UNKEYED, async () => ({ ...addition, session: { ...file.session, cwd }, time }));
    return addition;
  }

  private update(file: SessionFile, cwd: string | undefined): Promise<Addition> {
    return this.sessions.takeAndUse(file.session.id, async (session) => {
      const addition = await session.mergeFile(file);
      if (cwd !== undefined) await session.setDirectory(UNKEYED, cwd);
      return addition;
    });
  }
}
