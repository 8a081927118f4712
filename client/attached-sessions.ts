/** The sessions that a client has attached. Each has one replica, however many handles there are on it. */

import { PierError } from "../protocol/errors.ts";
import type { ServerMessage } from "../protocol/messages.ts";
import type { Access } from "../protocol/people.ts";
import type { KeptState } from "./kept.ts";
import { Replica } from "./replica.ts";
import type { Requests } from "./requests.ts";

interface Attachment {
  replica: Replica;
  handles: number;
}

export class AttachedSessions {
  readonly #attachments = new Map<string, Attachment>();
  readonly #requests: Requests;
  readonly #kept: KeptState | undefined;

  constructor(requests: Requests, kept: KeptState | undefined) {
    this.#requests = requests;
    this.#kept = kept;
  }

  /** The replicas that have not ended. */
  get active(): Replica[] {
    return [...this.#attachments.values()].map(({ replica }) => replica).filter((replica) => !replica.error);
  }

  /** Adds a handle on the session's replica. The session is detached when the last handle has been released. */
  acquire(id: string, role: () => Access["role"]): { replica: Replica; release(): void } {
    const existing = this.#attachments.get(id);
    const isUsable = existing && !existing.replica.error;
    const attachment = isUsable ? existing : { replica: new Replica(id, this.#requests, role, this.#kept), handles: 0 };
    this.#attachments.set(id, attachment);
    attachment.handles++;
    return { replica: attachment.replica, release: () => this.#release(id, attachment) };
  }

  /** Passes a message to the replicas that it concerns, if there are any. */
  receive(message: ServerMessage): void {
    switch (message.type) {
      case "snapshot":
        this.#replicaOf(message.snapshot.session)?.applySnapshot(message);
        break;
      case "append":
      case "tail":
        this.#replicaOf(message.session)?.applyProgress(message);
        break;
      case "presence":
      case "panel":
      case "notifications":
      case "moved":
        this.#replicaOf(message.session)?.applyAside(message);
        break;
      case "heartbeat": {
        const standings = new Map(message.attachments.map((standing) => [standing.session, standing]));
        for (const replica of this.active) replica.compare(standings.get(replica.id));
        break;
      }
      case "deleted":
        this.#replicaOf(message.session)?.end(new PierError("not_found", "The session was deleted."));
        break;
    }
  }

  #replicaOf(id: string): Replica | undefined {
    return this.#attachments.get(id)?.replica;
  }

  #release(id: string, attachment: Attachment): void {
    if (--attachment.handles > 0) return;
    attachment.replica.end(new PierError("closed", "The session was detached."));
    // The session has been attached again since this replica ended.
    if (this.#attachments.get(id) !== attachment) return;
    this.#attachments.delete(id);
    this.#requests.send("detach", { session: id }).catch(() => {});
  }
}
