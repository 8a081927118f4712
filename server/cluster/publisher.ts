/** The only viewer of a session that this node owns. It publishes the frames that it is sent, once for all nodes. */

import { encodeFrame } from "../../protocol/frames.ts";
import type { ServerMessage } from "../../protocol/messages.ts";
import { joinBytes } from "../../protocol/text.ts";
import type { Room, Viewer } from "../session/index.ts";
import type { CatchUp, FromOwner } from "./messages.ts";

/** This viewer is never congested and is not shown in presence, since each relay paces and counts its own viewers. */
function viewerFor(send: (frames: Uint8Array) => void): Viewer {
  return {
    person: () => ({ id: "", name: "", role: "owner" }),
    recipient: { send, congested: false, whenDrained: (action) => action() },
    deleted: (session) => send(encodeFrame({ type: "deleted", session } satisfies ServerMessage)),
  };
}

export class Publisher {
  private readonly viewer: Viewer;
  private count = 0;

  constructor(
    private readonly room: Room,
    private readonly publish: (message: FromOwner) => void,
  ) {
    this.viewer = viewerFor((frames) => {
      publish({ type: "frames", frames, count: ++this.count, gatheredMs: room.windowMs });
    });
    room.attach(this.viewer, null);
  }

  /** The frames that a viewer would get on attaching now. Everything that is published later applies on top of them. */
  catchUp(): CatchUp {
    const frames: Uint8Array[] = [];
    const visitor = viewerFor((bytes) => frames.push(bytes));
    this.room.attach(visitor, null);
    this.room.detach(visitor);
    return { frames: joinBytes(frames), count: this.count };
  }

  beat(): void {
    const { standing } = this.room;
    this.publish({ type: "standing", standing, count: this.count });
  }

  close(): void {
    this.room.detach(this.viewer);
  }

  released(): void {
    this.publish({ type: "released" });
  }
}
