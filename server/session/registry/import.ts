/** Imports pi's session files. */

import pLimit from "p-limit";
import type { Imported } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import { uuidOf } from "../../common/ids.ts";
import type { Merged } from "../../common/port/to-agent.ts";
import { OWNER_TOKEN, roleIn, type Scope } from "../../common/scope.ts";
import { UNKEYED } from "../../store/receipts.ts";
import type { Deps } from "../deps.ts";
import { type SessionFile, withSessionFile } from "../port/jobs.ts";
import type { Sessions } from "./sessions.ts";

const DIVERGED = "the session had gone on in Pier too; that part is kept, as another branch";

export interface ImportOptions {
  /** Replaces the directory that the file names. */
  cwd?: string | undefined;
  /** Saves what can be read of a damaged file, which is otherwise refused. */
  repair?: boolean | undefined;
  /** The importer's account. An admin has no `scope`. */
  by: { user?: string | undefined; scope?: Scope | undefined };
}

export class Importer {
  /** Imports run one at a time, since each can take much memory, and two files may be of the same session. */
  private readonly imports = pLimit(1);

  constructor(
    private readonly deps: Deps,
    private readonly sessions: Sessions,
  ) {}

  import(bytes: AsyncIterable<Uint8Array>, { cwd: directory, repair = false, by }: ImportOptions): Promise<Imported> {
    return this.imports(async () => {
      const cwd = directory === undefined ? undefined : await this.deps.directories.resolve(directory);
      return withSessionFile(this.deps, { bytes, repair }, async (file) =>
        this.store(await this.own(file, by), cwd, by),
      );
    });
  }

  /**
   * A file is merged only into a session of the importer's own. Otherwise it gets an id that is particular to them, so
   * importing it again finds the same session. A member's always does, so the outcome shows nothing of other people's.
   */
  private async own(file: SessionFile, { user, scope }: ImportOptions["by"]): Promise<SessionFile> {
    const { session } = file;
    const ownId = uuidOf(`${user} ${session.id}`);
    const found = await this.deps.store.sharing([session.id, ownId]);
    const isOwn = (id: string): boolean => {
      const sharing = found.get(id);
      if (!scope) return !sharing || sharing.owner === OWNER_TOKEN || sharing.owner === user;
      return sharing !== undefined && roleIn(sharing, scope) === "owner";
    };
    if (isOwn(session.id)) return file;
    if (found.has(ownId) && !isOwn(ownId)) {
      throw new PierError("forbidden", "This file was imported before, as a session that this token cannot open.");
    }
    const header = JSON.stringify({ ...JSON.parse(session.header), id: ownId });
    return { ...file, session: { ...session, id: ownId, header } };
  }

  private async store(file: SessionFile, cwd: string | undefined, by: ImportOptions["by"]): Promise<Imported> {
    const { id } = file.session;
    const known = await this.deps.store.read(id);
    const { added, diverged } = await (known ? this.update(file, cwd) : this.create(file, by, cwd));
    return { session: id, added, warnings: diverged ? [...file.warnings, DIVERGED] : file.warnings };
  }

  private async create(file: SessionFile, by: ImportOptions["by"], cwd = file.session.cwd): Promise<Merged> {
    const { packs, ...merged } = await file.whole();
    // An imported session is sorted in the list by when it was last used, not by when it was imported.
    const time = Math.min(merged.time || file.session.createdAt, this.deps.clock.now());
    const plan = { ...merged, session: { ...file.session, cwd }, history: { packs }, entries: [], time };
    await this.sessions.create({ ...UNKEYED, by }, async () => plan);
    return merged;
  }

  private update(file: SessionFile, cwd: string | undefined): Promise<Merged> {
    return this.sessions.takeAndUse(file.session.id, async (session) => {
      const addition = await session.mergeFile(file);
      if (cwd !== undefined) await session.setDirectory(UNKEYED, cwd);
      return addition;
    });
  }
}
