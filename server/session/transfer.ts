/** Moves sessions between the store and pi's files. */

import pLimit from "p-limit";
import type { Imported } from "../../protocol/commands.ts";
import { AT_REST, headerOf, type Store, type StoredSession } from "../store/store.ts";
import type { Addition, SessionFile } from "./agent.ts";
import { storageFailed } from "./ledger.ts";
import { UNKEYED } from "./receipts.ts";
import { shuttingDown } from "./runner.ts";
import { noSuchSession } from "./session.ts";
import type { Sessions } from "./sessions.ts";

const DIVERGED = "the session had gone on in Pier too; that part is kept, as another branch";

export class Transfers {
  /** One at a time: each is held in memory, and two may be of the same session. */
  private readonly imports = pLimit(1);
  private readonly renderings = pLimit(1);

  constructor(private readonly sessions: Sessions) {}

  /** @param directory Replaces the one that the file names. */
  import(bytes: AsyncIterable<Uint8Array>, directory: string | undefined): Promise<Imported> {
    const { store, agents, directories } = this.sessions.environment;
    return this.imports(async () => {
      const cwd = directory === undefined ? undefined : await directories.resolve(directory);
      const file = await agents.readFile(bytes);
      const { id } = file.session;
      const { added, diverged } = await ((await store.read(id)) ? this.update(file, cwd) : this.create(file, cwd));
      return { session: id, added, warnings: diverged ? [...file.warnings, DIVERGED] : file.warnings };
    });
  }

  /** The session's file, in pieces. It holds what was stored when the first was read. */
  async export(id: string): Promise<AsyncIterable<string>> {
    const { store } = this.sessions.environment;
    const stored = await store.read(id);
    if (!stored) throw noSuchSession(id);
    return linesOf(store, stored);
  }

  exportHtml(id: string): Promise<Uint8Array> {
    return this.renderings(async () => this.sessions.environment.agents.renderHtml(await this.export(id)));
  }

  private async create(file: SessionFile, cwd = file.session.cwd): Promise<Addition> {
    const { store, clock } = this.sessions.environment;
    const addition = await file.beyond();
    if (this.sessions.closing) throw shuttingDown();

    const { facts, entries, preview } = addition;
    // An old session takes its place in the list by when it was last used.
    const time = Math.min(addition.time || file.session.createdAt, clock.now());
    const state = { ...facts, ...AT_REST, preview };
    await store.create({ ...file.session, cwd }, { state, entries, time }).catch(storageFailed);
    this.sessions.feed.changed();
    return addition;
  }

  private update(file: SessionFile, cwd: string | undefined): Promise<Addition> {
    return this.sessions.use(file.session.id, async (session) => {
      const addition = await session.absorb(file);
      if (cwd !== undefined) await session.setDirectory(UNKEYED, cwd);
      return addition;
    });
  }
}

async function* linesOf(store: Store, session: StoredSession): AsyncGenerator<string> {
  yield `${headerOf(session)}\n`;
  for await (const batch of store.entries(session.id)) yield `${batch.join("\n")}\n`;
}
