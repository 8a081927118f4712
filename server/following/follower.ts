/**
 * Keeps imported sessions in step with pi's own files, for people who go on in pi without the extension.
 *
 * Only sessions that Pier has are followed, so a session that was deleted here stays deleted.
 */

import { type FSWatcher, watch } from "node:fs";
import { stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import pLimit from "p-limit";
import { findPiFiles, readPiHeader } from "../../local/pi-sessions.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Cancel, nextTurn } from "../common/clock.ts";
import { OWNER_TOKEN } from "../common/scope.ts";
import type { Deps, Sessions } from "../session/index.ts";
import { type Line, readAdded } from "./added-lines.ts";

/** Finds what the watchers cannot: a directory that did not exist, and changes on a file system that reports none. */
const SCAN_MS = 60_000;

/** Each request for a scan puts it off by this long, so that an import of many files leads to one scan. */
const SETTLE_MS = 1000;

/** pi appends several entries in a row, and one read takes them all. */
const GATHER_MS = 200;

const BATCH_LENGTH = 256 * 1024;

export class Follower {
  /** The size that each file had when it was last dealt with. */
  private readonly sizes = new Map<string, number>();
  private readonly watchers = new Map<string, FSWatcher>();
  private readonly changed = new Set<string>();
  /** The files in which the person has typed `/pier off`. They are looked at again only by the next scan. */
  private readonly disconnected = new Set<string>();
  private readonly inOrder = pLimit(1);
  private cancelScan: Cancel | undefined;
  private cancelCheck: Cancel | undefined;
  private isScanDue = false;
  private closed = false;

  constructor(
    private readonly deps: Deps,
    private readonly sessions: Sessions,
  ) {}

  /** Checks every file soon. Call it at the start, and whenever a session may have begun to be followed. */
  scan(afterMs = SETTLE_MS): void {
    if (this.closed) return;
    this.cancelScan?.();
    this.cancelScan = this.deps.clock.after(afterMs, () => {
      this.isScanDue = true;
      this.scan(SCAN_MS);
      this.checkSoon();
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    this.cancelCheck?.();
    await this.inOrder(() => {});
    this.cancelScan?.();
    for (const watcher of this.watchers.values()) watcher.close();
  }

  private checkSoon(): void {
    if (this.closed) return;
    this.cancelCheck ??= this.deps.clock.after(GATHER_MS, () => {
      void this.inOrder(async () => {
        this.cancelCheck = undefined;
        await this.checkChanged();
      });
    });
  }

  private async checkChanged(): Promise<void> {
    const { log } = this.deps;
    if (this.isScanDue) {
      this.isScanDue = false;
      await this.findFiles().catch((err: unknown) => log.warn({ err }, "could not list pi's session files"));
    }
    const paths = [...this.changed];
    this.changed.clear();
    for (const path of paths) {
      if (this.closed || this.sessions.closing) return;
      await this.check(path).catch((err: unknown) => log.warn({ path, err }, "could not follow a session file"));
    }
  }

  private async findFiles(): Promise<void> {
    const { files } = await findPiFiles();
    this.disconnected.clear();
    for (const path of files) this.changed.add(path);
    for (const folder of new Set(files.map((path) => dirname(path)))) this.watchFolder(folder);
  }

  /** If the folder cannot be watched, as when the system's limit is reached, the regular scan still covers it. */
  private watchFolder(folder: string): void {
    if (this.watchers.has(folder)) return;
    try {
      const watcher = watch(folder, { persistent: false }, (_event, name) => {
        if (!name?.endsWith(".jsonl")) return;
        this.changed.add(join(folder, name));
        this.checkSoon();
      });
      this.watchers.set(folder, watcher);
      watcher.on("error", () => this.watchers.delete(folder));
    } catch (err) {
      this.deps.log.warn({ folder, err }, "could not watch a folder of pi's sessions");
    }
  }

  private async check(path: string): Promise<void> {
    const { store } = this.deps;
    const size = (await stat(path).catch(() => undefined))?.size;
    if (size === undefined || size === this.sizes.get(path) || this.disconnected.has(path)) return;
    const id = (await readPiHeader(path))?.id;
    const stored = typeof id === "string" ? await store.read(id) : undefined;
    // A holder reports its own entries. If it is taken over before it has, they are found here afterwards.
    if (stored?.state.hold) return;
    if (stored && (await this.mayReadFiles(stored.user))) {
      // A file that cannot be read is tried again only when it has changed.
      this.sizes.set(path, size);
      const isStored = async (entry: string): Promise<boolean> =>
        (await store.storedEntries(stored.id, [entry])).length > 0;
      const { after, lines, isOff } = await readAdded(path, isStored);
      if (isOff) this.disconnected.add(path);
      this.sizes.delete(path);
      await this.add(stored.id, lines, after);
    }
    this.sizes.set(path, size);
  }

  /** pi's files are the server user's, so a member must not get one by giving a session its id. */
  private async mayReadFiles(user: string): Promise<boolean> {
    return user === OWNER_TOKEN || (await this.deps.limitsOf(user)).hasHost;
  }

  private async add(id: string, lines: Line[], first: string | null): Promise<void> {
    let after = first;
    for (const batch of batchesOf(lines)) {
      await this.sessions.takeAndUse(id, ({ outside }) => outside.addFromFile(batch, after));
      after = batch.at(-1)?.id ?? null;
      await nextTurn();
    }
  }
}

function* batchesOf(lines: Line[]): Generator<Line[]> {
  let batch: Line[] = [];
  let length = 0;
  for (const line of lines) {
    batch.push(line);
    length += line.json.length;
    if (length < BATCH_LENGTH && batch.length < LIMITS.reportEntries) continue;
    yield batch;
    [batch, length] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
