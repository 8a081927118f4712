/** The one viewer of a session that this node owns. It passes on what it is sent, once for all the nodes. */

import { encodeFrame } from "../../protocol/frames.ts";
import type { ServerMessage } from "../../protocol/messages.ts";
import { joinBytes } from "../../protocol/text.ts";
import type { Attendee } from "../session/attendance.ts";
import type { Gallery } from "../session/gallery.ts";
import type { CatchUp, FromOwner } from "./messages.ts";

/** Relays see to their own viewers' pace and presence. */
const TIRELESS = {
  person: { id: "", name: "", role: "owner" },
  congested: false,
  whenDrained: (action: () => void): void => action(),
} as const;

export class Uplink {
  private readonly viewer: Attendee;
  private count = 0;

  constructor(
    private readonly gallery: Gallery,
    private readonly tell: (message: FromOwner) => void,
  ) {
    const send = (frames: Uint8Array): void => tell({ type: "frames", frames, count: ++this.count });
    this.viewer = {
      ...TIRELESS,
      send,
      deleted: (session) => send(encodeFrame({ type: "deleted", session } satisfies ServerMessage)),
    };
    gallery.attach(this.viewer, null);
  }

  /** What a viewer would be sent on attaching now. What is published after this follows from it. */
  catchUp(): CatchUp {
    const frames: Uint8Array[] = [];
    const visitor = { ...TIRELESS, send: (bytes: Uint8Array) => void frames.push(bytes), deleted: () => {} };
    this.gallery.attach(visitor, null);
    this.gallery.detach(visitor);
    return { frames: joinBytes(frames), count: this.count };
  }

  beat(): void {
    const { standing } = this.gallery;
    this.tell({ type: "standing", standing, count: this.count });
  }

  close(): void {
    this.gallery.detach(this.viewer);
  }

  released(): void {
    this.tell({ type: "released" });
  }
}
