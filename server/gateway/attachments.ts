/** What one connection is watching. To each of its sessions, this is the viewer. */

import { encodeFrame } from "../../protocol/frames.ts";
import type { ServerMessage, Standing } from "../../protocol/messages.ts";
import type { Broadcaster, Viewer } from "../session/broadcaster.ts";
import type { Sessions } from "../session/sessions.ts";

interface Attachment {
  /** Unset while the session loads. */
  broadcaster?: Broadcaster;
}

export class Attachments implements Viewer {
  private readonly bySession = new Map<string, Attachment>();

  constructor(
    private readonly sessions: Sessions,
    readonly send: (frames: Uint8Array) => void,
  ) {}

  get standings(): Standing[] {
    return [...this.bySession.values()].flatMap(({ broadcaster }) => broadcaster?.standing ?? []);
  }

  /** Sends a snapshot, whether or not the session is attached already, and returns the session's current revision. */
  async attach(id: string, knownHead: string | null): Promise<number> {
    const attachment = this.bySession.get(id) ?? {};
    this.bySession.set(id, attachment);
    const wanted = (): boolean => this.bySession.get(id) === attachment;
    try {
      return await this.sessions.use(id, ({ broadcaster }) => {
        // A detach, or the end of the connection, may have come while the session loaded.
        if (wanted()) {
          attachment.broadcaster = broadcaster;
          broadcaster.attach(this, knownHead);
        }
        return broadcaster.currentRevision;
      });
    } catch (error) {
      if (wanted()) this.detach(id);
      throw error;
    }
  }

  detach(id: string): void {
    this.bySession.get(id)?.broadcaster?.detach(this);
    this.bySession.delete(id);
  }

  async watchList(watch: boolean): Promise<void> {
    if (watch) await this.sessions.feed.watch(this);
    else this.sessions.feed.unwatch(this);
  }

  deleted(session: string): void {
    this.bySession.delete(session);
    this.send(encodeFrame({ type: "deleted", session } satisfies ServerMessage));
  }

  clear(): void {
    for (const id of this.bySession.keys()) this.detach(id);
    this.sessions.feed.unwatch(this);
  }
}
