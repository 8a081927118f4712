/**
 * Carries a session's raw events from its owner to a listener on another node.
 *
 * They cannot be sent again, so they are counted, and a listener that has missed one is told that its stream is over.
 */

import type { Cancel } from "../session/environment.ts";
import type { Happening, Listener } from "../session/happenings.ts";
import type { ToNode } from "./messages.ts";
import type { Node } from "./node.ts";

/** In heartbeats. */
const SILENCE = 5;

const LOST: Happening = {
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

export class Taps {
  private readonly incoming = new Map<string, End & { listener: Listener }>();
  private readonly outgoing = new Map<string, End & { cancel?: Cancel }>();

  constructor(private readonly node: Node) {}

  /** On the listener's node, before its request is sent. */
  expect(id: string, owner: string, listener: Listener): Cancel {
    this.incoming.set(id, { peer: owner, listener, count: 0, silence: 0 });
    return () => void this.incoming.delete(id);
  }

  /** On the owner. */
  async serve(id: string, peer: string, listen: (listener: Listener) => Promise<Cancel>): Promise<void> {
    const end: End & { cancel?: Cancel } = { peer, count: 0, silence: 0 };
    end.cancel = await listen((happening) =>
      this.node.send(peer, { type: "happening", listener: id, count: ++end.count, happening }),
    );
    this.outgoing.set(id, end);
  }

  hear({ listener: id, count, happening }: Extract<ToNode, { type: "happening" }>): void {
    const end = this.incoming.get(id);
    if (!end) return;
    end.silence = 0;
    if (happening) end.count++;
    const next = end.count === count ? happening : LOST;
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
