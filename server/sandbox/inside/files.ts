/** The operations on the session's directory, with checkpoints in the sandbox's own home folder. */

import { mkdir, open, realpath, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { noSuchSession } from "../../common/errors.ts";
import type { Endpoint, Handlers } from "../../common/port/endpoint.ts";
import type { StoredView } from "../../session/index.ts";
import { Checkpoints } from "../../workflow/checkpoints/checkpoints.ts";
import type { CheckpointDeps, TranscriptStore } from "../../workflow/checkpoints/deps.ts";
import type { FileWork } from "../../workflow/file-work.ts";
import { OPERATIONS } from "../../workflow/operations.ts";
import { Confine } from "../../workspace/confine.ts";
import { gitAt } from "../../workspace/worktrees/git.ts";
import type { Start, StoreRequests, SupervisorRequests } from "../messages.ts";

/** Where Pier keeps its own files, in the sandbox's home folder. */
export const PIER_FOLDER = join(homedir(), ".pier");

const PACK_CHUNK_BYTES = 2 ** 20;

export class Files implements FileWork {
  readonly deps: CheckpointDeps;
  readonly checkpoints: Checkpoints;
  readonly handlers: Partial<Handlers<SupervisorRequests>>;
  private packFile = "";

  constructor(
    private readonly start: Start,
    server: Endpoint<StoreRequests, SupervisorRequests>,
    tools: Omit<CheckpointDeps, "store">,
  ) {
    this.deps = { ...tools, store: storeThrough(server) };
    // The server keeps runs and restores apart, since it knows of every session in the directory.
    this.checkpoints = new Checkpoints(this.deps, { whenFree: async () => {} }, PIER_FOLDER);
    this.checkpoints
      .recover(async () => {})
      .catch((err: unknown) => tools.log.warn({ err }, "could not read the checkpoints"));

    const { turns } = this.checkpoints;
    const operations = Object.entries(OPERATIONS).map(([name, run]) => [name, (params: never) => run(this, params)]);
    this.handlers = {
      ...(Object.fromEntries(operations) as Partial<Handlers<SupervisorRequests>>),
      beforeTools: async ({ prompt }) => turns.beforeTools(await this.view(), await this.root(), prompt),
      beforeShell: async () => {
        const root = await this.root();
        turns.markShared(root);
        await turns.markStart(await this.view(), root);
      },
      afterWork: () => turns.end(start.session) as never,
      pack: ({ head, base }) => this.pack(head, base),
      readPack: ({ offset }) => this.readPack(offset),
    };
  }

  async confineOf(): Promise<Confine> {
    return new Confine(await this.root(), undefined);
  }

  /** A session's directory may be below the clone's root, where the agent can remove it. */
  async root(): Promise<string> {
    await mkdir(this.start.cwd, { recursive: true });
    return realpath(this.start.cwd);
  }

  private async view(): Promise<StoredView> {
    const stored = await this.deps.store.read(this.start.session);
    if (!stored) throw noSuchSession(this.start.session);
    return { session: stored, state: stored.state, queue: stored.queue };
  }

  private async pack(head: string, base: string): Promise<number> {
    const git = gitAt(await this.root());
    // git makes the pack among its objects, and cannot move it to another mount.
    const folder = join(await git.line(["rev-parse", "--absolute-git-dir"]), "pier-commits");
    await rm(folder, { recursive: true, force: true });
    await mkdir(folder);
    const prefix = join(folder, "commits");
    const input = Buffer.from(`${head}\n^${base}\n`);
    const name = await git.line(["pack-objects", "--quiet", "--revs", prefix], { input });
    this.packFile = `${prefix}-${name}.pack`;
    return (await stat(this.packFile)).size;
  }

  private async readPack(position: number): Promise<Uint8Array> {
    const file = await open(this.packFile);
    const { buffer, bytesRead } = await file
      .read({ buffer: Buffer.alloc(PACK_CHUNK_BYTES), position })
      .finally(() => file.close());
    return buffer.subarray(0, bytesRead);
  }
}

function storeThrough(server: Endpoint<StoreRequests, SupervisorRequests>): TranscriptStore {
  return {
    read: () => server.request("read", {}),
    item: (_session, id) => server.request("item", { id }),
    page: (_session, from) => server.request("page", { from }),
    tree: (_session, after) => server.request("tree", after === undefined ? {} : { after }),
  };
}
