/** Sends the first page of the session list to those who watch it, whenever any session changes. */

import { encodeFrame } from "../../protocol/frames.ts";
import type { ServerMessage } from "../../protocol/messages.ts";
import type { Viewer } from "./broadcaster.ts";
import type { Cancel, Environment } from "./environment.ts";

/** A busy server stores many things a second, and a list need not follow each. */
const COALESCE_MS = 200;

export class ListFeed {
  private readonly watchers = new Set<Viewer>();
  private cancel: Cancel | undefined;

  constructor(private readonly environment: Environment) {}

  async watch(viewer: Viewer): Promise<void> {
    this.watchers.add(viewer);
    viewer.send(await this.frame());
  }

  unwatch(viewer: Viewer): void {
    this.watchers.delete(viewer);
  }

  changed(): void {
    if (this.cancel || this.watchers.size === 0) return;
    this.cancel = this.environment.clock.after(COALESCE_MS, () => void this.publish());
  }

  close(): void {
    this.cancel?.();
    this.watchers.clear();
  }

  private async publish(): Promise<void> {
    this.cancel = undefined;
    try {
      const frame = await this.frame();
      for (const watcher of this.watchers) watcher.send(frame);
    } catch (error) {
      this.environment.log.error({ err: error }, "could not read the session list");
      this.changed();
    }
  }

  private async frame(): Promise<Uint8Array> {
    const page = await this.environment.store.list(undefined);
    return encodeFrame({ type: "sessions", ...page } satisfies ServerMessage);
  }
}
