/** A session's viewers, and each of the things that they are sent. */

import { encodeFrame } from "../../protocol/frames.ts";
import type { ServerMessage, Standing } from "../../protocol/messages.ts";
import { Attendance, type Attendee } from "./attendance.ts";
import type { Broadcaster } from "./broadcaster.ts";
import type { Display } from "./display.ts";
import type { Clock } from "./environment.ts";

/** Where viewers watch a session: its own gallery or, in a cluster, a node's relay of it. */
export interface Room {
  readonly attendance: Attendance;
  readonly standing: Standing;
  /** The one that shows everything that has happened so far. */
  readonly revision: number;
  attach(viewer: Attendee, knownHead: string | null): void;
  detach(viewer: Attendee): void;
}

/** Runs `action` in a session's room, which stays open meanwhile. */
export type Visit = <Value>(session: string, action: (room: Room) => Promise<Value>) => Promise<Value>;

export class Gallery implements Room {
  readonly attendance: Attendance;

  constructor(
    clock: Clock,
    private readonly session: string,
    readonly broadcaster: Broadcaster,
    private readonly display: Display,
  ) {
    this.attendance = new Attendance(clock, session);
  }

  get standing(): Standing {
    return this.broadcaster.standing;
  }

  get revision(): number {
    return this.broadcaster.currentRevision;
  }

  /** The snapshot comes last, so that a client that has it has everything. */
  attach(viewer: Attendee, knownHead: string | null): void {
    this.attendance.join(viewer);
    this.display.panel.admit(viewer);
    this.display.notifications.admit(viewer);
    this.broadcaster.attach(viewer, knownHead);
  }

  detach(viewer: Attendee): void {
    this.attendance.leave(viewer);
    this.display.panel.remove(viewer);
    this.display.notifications.remove(viewer);
    this.broadcaster.detach(viewer);
  }

  announceMove(to: string): void {
    const frame = encodeFrame({ type: "moved", session: this.session, to } satisfies ServerMessage);
    for (const viewer of this.attendance.present) {
      if (viewer.person.role === "owner" && !viewer.congested) viewer.send(frame);
    }
  }

  announceDeletion(): void {
    for (const viewer of this.attendance.present) {
      this.detach(viewer);
      viewer.deleted(this.session);
    }
  }
}
