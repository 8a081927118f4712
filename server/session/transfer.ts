/** Moves sessions between the store and pi's files. */

import pLimit from "p-limit";
import type { Imported } from "../../protocol/commands.ts";
import { headerOf, type Store, type StoredSession } from "../store/store.ts";
import type { Addition, SessionFile } from "./agent.ts";
import { setDirectory } from "./configuring.ts";
import { findSession } from "./reading.ts";
import { UNKEYED } from "./receipts.ts";
import type { Session } from "./session.ts";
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
  async export(id: string, forGuest: boolean): Promise<AsyncIterable<string>> {
    const { store } = this.sessions.environment;
    const stored = await findSession(store, id);
    return linesOf(store, forGuest ? withoutParent(stored) : stored);
  }

  exportHtml(id: string, forGuest: boolean): Promise<Uint8Array> {
    return this.renderings(async () => this.sessions.environment.agents.renderHtml(await this.export(id, forGuest)));
  }

  private async create(file: SessionFile, cwd = file.session.cwd): Promise<Addition> {
    const addition = await file.beyond();
    // An old session takes its place in the list by when it was last used.
    const time = Math.min(addition.time || file.session.createdAt, this.sessions.environment.clock.now());
    await this.sessions.create(UNKEYED, async () => ({ ...addition, session: { ...file.session, cwd }, time }));
    return addition;
  }

  private update(file: SessionFile, cwd: string | undefined): Promise<Addition> {
    return this.sessions.bringHere(file.session.id, async (session) => {
      const addition = await session.admit(() => absorb(session, file));
      if (cwd !== undefined) await setDirectory(session, UNKEYED, cwd);
      return addition;
    });
  }
}

/** Stores what is new in `file`. */
async function absorb(session: Session, file: SessionFile): Promise<Addition> {
  const { ledger, environment } = session;
  const compare = (): Promise<Addition> =>
    file.beyond({ facts: ledger.state, entries: environment.store.entries(session.id) });
  const before = ledger.state;
  let addition = await compare();
  if (addition.added === 0) return addition;

  await session.vacate();
  // The agent may have added something in the meantime, or on its way out.
  if (ledger.state !== before) addition = await compare();
  const { facts, entries, preview } = addition;
  const state = { ...facts, preview: before.preview ?? preview, interruption: null };
  await ledger.commit(() => ({ state, entries }));
  return addition;
}

/** A fork's header names its source, which is another session. */
function withoutParent(session: StoredSession): StoredSession {
  return { ...session, header: JSON.stringify({ ...JSON.parse(session.header), parentSession: undefined }) };
}

async function* linesOf(store: Store, session: StoredSession): AsyncGenerator<string> {
  yield `${headerOf(session)}\n`;
  for await (const batch of store.entries(session.id)) yield `${batch.join("\n")}\n`;
}
