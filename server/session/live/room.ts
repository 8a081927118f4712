/** A session's viewers in this process: who is present, and everything that each viewer is sent. */

import { encodeFrame } from "../../../protocol/frames.ts";
import type { ServerMessage, Standing } from "../../../protocol/messages.ts";
import type { Presence } from "../../../protocol/people.ts";
import type { Clock } from "../../common/clock.ts";
import type { Recipient } from "./fanout.ts";
import { PresenceTracker, type Viewer } from "./presence.ts";
import type { ThrottledValue } from "./throttled-value.ts";

/** The source of a room's snapshots and progress: the session's `Broadcaster` or, in a cluster, a `SessionCopy`. */
export interface RoomSource {
  readonly standing: Standing;
  /** The revision that shows everything that has happened so far. */
  readonly currentRevision: number;
  /** How long the source gathers progress before it sends any. */
  readonly windowMs?: number;
  attach(recipient: Recipient, knownHead: string | null): void;
  detach(recipient: Recipient): void;
}

export interface RoomOptions {
  /** Values that are sent to every viewer in frames of their own, outside the snapshots. */
  values?: ThrottledValue[];
  /** Adds the people who watch on other nodes. */
  addOtherNodes?(here: Presence): Presence;
  /** Called when the last viewer has left. */
  emptied?(): void;
}

export class Room {
  readonly presence: PresenceTracker;

  constructor(
    clock: Clock,
    private readonly session: string,
    private readonly source: RoomSource,
    private readonly options: RoomOptions,
  ) {
    this.presence = new PresenceTracker(clock, session, options.addOtherNodes);
  }

  get size(): number {
    return this.presence.present.size;
  }

  get standing(): Standing {
    return this.source.standing;
  }

  get revision(): number {
    return this.source.currentRevision;
  }

  get windowMs(): number {
    return this.source.windowMs ?? 0;
  }

  /** The snapshot is sent last, so that a client that has received it has received everything else too. */
  attach(viewer: Viewer, knownHead: string | null): void {
    this.presence.join(viewer);
    for (const value of this.options.values ?? []) value.admit(viewer.recipient);
    this.source.attach(viewer.recipient, knownHead);
  }

  detach(viewer: Viewer): void {
    this.presence.leave(viewer);
    for (const value of this.options.values ?? []) value.remove(viewer.recipient);
    this.source.detach(viewer.recipient);
    if (this.size === 0) this.options.emptied?.();
  }

  /** Announces a session that an extension has made. Only owners are told, since guests must not learn of it. */
  announceMove(to: string): void {
    const frame = encodeFrame({ type: "moved", session: this.session, to } satisfies ServerMessage);
    for (const viewer of this.presence.present) {
      if (viewer.person().role === "owner" && !viewer.recipient.congested) viewer.recipient.send(frame);
    }
  }

  announceDeletion(): void {
    for (const viewer of this.presence.present) {
      this.detach(viewer);
      viewer.deleted(this.session);
    }
  }
}
