/** A session's viewers, and each of the things that they are sent. */

import { encodeFrame } from "../../protocol/frames.ts";
import type { ServerMessage } from "../../protocol/messages.ts";
import { Attendance, type Attendee } from "./attendance.ts";
import type { Broadcaster } from "./broadcaster.ts";
import type { Display } from "./display.ts";
import type { Clock } from "./environment.ts";

export class Gallery {
  readonly attendance: Attendance;

  constructor(
    clock: Clock,
    private readonly session: string,
    readonly broadcaster: Broadcaster,
    private readonly display: Display,
  ) {
    this.attendance = new Attendance(clock, session);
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
