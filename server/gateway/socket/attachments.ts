/** The sessions that one connection is watching. Each of those sessions has a viewer that stands for the connection. */

import { createHash } from "node:crypto";
import { PierError } from "../../../protocol/errors.ts";
import { encodeFrame } from "../../../protocol/frames.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { ServerMessage, Standing } from "../../../protocol/messages.ts";
import type { Actor, Role } from "../../../protocol/people.ts";
import type { Principal } from "../../access/principal.ts";
import type { Services, Watcher } from "../../commands/caller.ts";
import { newId } from "../../common/ids.ts";
import type { Recipient, Room, Viewer } from "../../session/index.ts";
import { TerminalAttachments } from "./terminal-attachments.ts";

interface Attachment extends Viewer {
  /** Unset while the session loads. */
  room?: Room;
}

export class Attachments implements Watcher {
  /** The id that other people see for this client in presence. */
  id = newId();
  actor: Actor;
  private readonly bySession = new Map<string, Attachment>();
  private watchingList = false;
  private watchedTerminals: TerminalAttachments | undefined;

  constructor(
    private readonly services: Services,
    private readonly principal: Principal,
    readonly recipient: Recipient,
  ) {
    this.actor = principal.actor();
  }

  /** Made on first use, since most connections have no terminal. */
  get terminals(): TerminalAttachments {
    const { services, principal, recipient } = this;
    this.watchedTerminals ??= new TerminalAttachments(() => ({ services, principal, actor: this.actor }), recipient);
    return this.watchedTerminals;
  }

  get standings(): Standing[] {
    return [...this.bySession.values()].flatMap(({ room }) => room?.standing ?? []);
  }

  /** Sends a snapshot, whether or not the session is attached already, and returns the session's current revision. */
  async attach(id: string, knownHead: string | null, role: Role): Promise<number> {
    const attachment = this.bySession.get(id) ?? this.add(id, role);
    const wanted = (): boolean => this.bySession.get(id) === attachment;
    const enter = (room: Room): Promise<number> =>
      this.whenDrained(() => {
        // A detach, or the end of the connection, may have come in the meantime.
        if (wanted()) {
          attachment.room = room;
          room.attach(attachment, knownHead);
        }
        return room.revision;
      });
    try {
      const { routing } = this.services;
      // Retry during an outage. A client reattaches by itself, and would take a refusal to mean the session is gone.
      return await routing.retry(() => routing.visit(id, enter), wanted);
    } catch (error) {
      if (wanted()) this.detach(id);
      throw error;
    }
  }

  detach(id: string): void {
    const attachment = this.bySession.get(id);
    attachment?.room?.detach(attachment);
    this.bySession.delete(id);
  }

  async watchList(watch: boolean): Promise<void> {
    this.watchingList = watch;
    const { feeds } = this.services.sessions;
    if (!watch) return feeds.unwatch(this.recipient, this.principal.view);

    const wanted = (): boolean => this.watchingList;
    const enter = (): Promise<void> =>
      this.whenDrained(() => (wanted() ? feeds.watch(this.recipient, this.principal.view) : undefined));
    await this.services.routing.retry(enter, wanted);
  }

  /**
   * Derives the id from `client`, so that a client that reconnects counts as one person even before the server knows
   * that its last connection is dead. Call this before anything is attached.
   */
  identify(client: string): void {
    this.id = createHash("sha256").update(client).digest().toString("base64url", 0, 9);
  }

  setName(name: string | undefined): void {
    this.actor = this.principal.actor(name);
    for (const { room } of this.bySession.values()) room?.presence.updates.changed();
  }

  /** Does nothing if the session is not attached. */
  setTyping(id: string, typing: boolean): void {
    const attachment = this.bySession.get(id);
    attachment?.room?.presence.setTyping(attachment, typing);
  }

  clear(): void {
    for (const id of this.bySession.keys()) this.detach(id);
    this.watchedTerminals?.clear();
    void this.watchList(false);
  }

  /** @param role A member's role differs from one session to the next. */
  private add(id: string, role: Role): Attachment {
    if (this.bySession.size >= LIMITS.attachments) {
      const limit = `One connection can attach ${LIMITS.attachments} sessions`;
      throw new PierError("too_many_attachments", `${limit}. Detach some, or open another connection.`);
    }
    const attachment: Attachment = {
      recipient: this.recipient,
      person: () => ({ id: this.id, name: this.actor.name, role }),
      deleted: () => {
        this.bySession.delete(id);
        this.recipient.send(encodeFrame({ type: "deleted", session: id } satisfies ServerMessage));
      },
    };
    this.bySession.set(id, attachment);
    return attachment;
  }

  /** Runs `action` synchronously as soon as the client can take more, before anything else is sent to the client. */
  private whenDrained<Value>(action: () => Value | Promise<Value>): Promise<Value> {
    return new Promise((resolve) => this.recipient.whenDrained(() => resolve((async () => action())())));
  }
}
