/** What one connection is watching. To each of its sessions, this is the viewer. */

import { PierError } from "../../protocol/errors.ts";
import { encodeFrame } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ServerMessage, Standing } from "../../protocol/messages.ts";
import type { Actor, Person } from "../../protocol/people.ts";
import type { Pass } from "../access/pass.ts";
import type { Attendee } from "../session/attendance.ts";
import type { Viewer } from "../session/audience.ts";
import { newId } from "../session/environment.ts";
import type { Room, Visit } from "../session/gallery.ts";
import type { Sessions } from "../session/sessions.ts";

interface Attachment {
  /** Unset while the session loads. */
  gallery?: Room;
}

export class Attachments implements Attendee {
  readonly id = newId();
  actor: Actor;
  private readonly bySession = new Map<string, Attachment>();
  private watchingList = false;

  constructor(
    private readonly sessions: Sessions,
    private readonly pass: Pass,
    private readonly client: Viewer,
    private readonly visit?: Visit,
  ) {
    this.actor = pass.actor();
  }

  get person(): Person {
    return { id: this.id, name: this.actor.name, role: this.actor.role };
  }

  get standings(): Standing[] {
    return [...this.bySession.values()].flatMap(({ gallery }) => gallery?.standing ?? []);
  }

  get congested(): boolean {
    return this.client.congested;
  }

  send(frames: Uint8Array): void {
    this.client.send(frames);
  }

  whenDrained(action: () => void): void {
    this.client.whenDrained(action);
  }

  /** Sends a snapshot, whether or not the session is attached already, and returns the session's current revision. */
  async attach(id: string, knownHead: string | null): Promise<number> {
    const attachment = this.bySession.get(id) ?? this.add(id);
    const wanted = (): boolean => this.bySession.get(id) === attachment;
    const enter = (room: Room): Promise<number> =>
      this.withRoom(() => {
        // A detach, or the end of the connection, may have come in the meantime.
        if (wanted()) {
          attachment.gallery = room;
          room.attach(this, knownHead);
        }
        return room.revision;
      });
    try {
      return await (this.visit?.(id, enter) ?? this.sessions.use(id, ({ gallery }) => enter(gallery)));
    } catch (error) {
      if (wanted()) this.detach(id);
      throw error;
    }
  }

  detach(id: string): void {
    this.bySession.get(id)?.gallery?.detach(this);
    this.bySession.delete(id);
  }

  async watchList(watch: boolean): Promise<void> {
    this.watchingList = watch;
    const { feeds } = this.sessions;
    if (watch) await this.withRoom(() => (this.watchingList ? feeds.watch(this, this.pass.only) : undefined));
    else feeds.unwatch(this, this.pass.only);
  }

  setName(name: string | undefined): void {
    this.actor = this.pass.actor(name);
    for (const { gallery } of this.bySession.values()) gallery?.attendance.bulletin.changed();
  }

  /** Means nothing in a session that is not attached. */
  setTyping(id: string, typing: boolean): void {
    this.bySession.get(id)?.gallery?.attendance.setTyping(this, typing);
  }

  deleted(session: string): void {
    this.bySession.delete(session);
    this.send(encodeFrame({ type: "deleted", session } satisfies ServerMessage));
  }

  clear(): void {
    for (const id of this.bySession.keys()) this.detach(id);
    void this.watchList(false);
  }

  private add(id: string): Attachment {
    if (this.bySession.size >= LIMITS.attachments) {
      const limit = `One connection can attach ${LIMITS.attachments} sessions`;
      throw new PierError("too_many_attachments", `${limit}. Detach some, or open another connection.`);
    }
    const attachment = {};
    this.bySession.set(id, attachment);
    return attachment;
  }

  /** Runs `action` in the very step in which there is room, before anything else can take it. */
  private withRoom<Value>(action: () => Value | Promise<Value>): Promise<Value> {
    return new Promise((resolve) => this.whenDrained(() => resolve((async () => action())())));
  }
}
