/**
 * Carries a session's raw events from its owner to a listener on another node.
 *
 * Raw events cannot be sent again, so they are counted. If a listener misses an event, its stream is ended.
 */

import type { Cancel } from "../common/clock.ts";
import type { Listener, SessionEvent } from "../common/session-events.ts";
import type { ToNode } from "./messages.ts";
import type { Node } from "./node.ts";

/** How many heartbeats the other node may be silent before the stream is ended. */
const SILENCE = 5;

const LOST: SessionEvent = {
  type: "over",
  code: "unavailable",
  message: "Events were lost between nodes. The session goes on.",
};

interface End {
  /** The node at the other end. */
  peer: string;
  count: number;
  silence: number;
}

export class EventForwarder {
  private readonly incoming = new Map<string, End & { listener: Listener }>();
  private readonly outgoing = new Map<string, End & { cancel?: Cancel }>();

  constructor(private readonly node: Node) {}

  /** Called on the listener's node, before the `listen` request is sent. */
  expect(id: string, owner: string, listener: Listener): Cancel {
    this.incoming.set(id, { peer: owner, listener, count: 0, silence: 0 });
    return () => void this.incoming.delete(id);
  }

  /** Called on the node that owns the session. */
  async serve(id: string, peer: string, listen: (listener: Listener) => Promise<Cancel>): Promise<void> {
    const end: End & { cancel?: Cancel } = { peer, count: 0, silence: 0 };
    end.cancel = await listen((event) =>
      this.node.send(peer, { type: "happening", listener: id, count: ++end.count, happening: event }),
    );
    this.outgoing.set(id, end);
  }

  receive({ listener: id, count, happening: event }: Extract<ToNode, { type: "happening" }>): void {
    const end = this.incoming.get(id);
    if (!end) return;
    end.silence = 0;
    if (event) end.count++;
    const next = end.count === count ? event : LOST;
    if (next?.type === "over") this.incoming.delete(id);
    if (next) end.listener(next);
  }

  stillListening(id: string): void {
    const end = this.outgoing.get(id);
    if (end) end.silence = 0;
  }

  beat(): void {
    for (const [id, end] of this.outgoing) {
      if (++end.silence > SILENCE && this.outgoing.delete(id)) end.cancel?.();
      else this.node.send(end.peer, { type: "happening", listener: id, count: end.count });
    }
    for (const [id, end] of this.incoming) {
      if (++end.silence > SILENCE && this.incoming.delete(id)) end.listener(LOST);
      else this.node.send(end.peer, { type: "listening", listener: id });
    }
  }
}
