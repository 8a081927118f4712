/** Messages between nodes. Any message may be lost, but the messages that arrive from one node are in order. */

import type { Cancel } from "../common/clock.ts";

export interface Bus {
  readonly connected: boolean;
  /** A node does not hear its own messages. */
  publish(subject: string, message: object): void;
  subscribe<Message>(subject: string, receive: (message: Message) => void): Cancel;
  close(): Promise<void>;
}

/** For a node that is alone. */
export const NO_BUS: Bus = { connected: true, publish: () => {}, subscribe: () => () => {}, close: async () => {} };

/** The id is encoded because it may hold dots, which separate the parts of a subject. */
export function subjectOf(kind: "node" | "session" | "presence", id: string): string {
  return `${kind}.${Buffer.from(id).toString("base64url")}`;
}

/** The subject that every node subscribes to. */
export const EVERYONE = "all";

/** Who is looking at which session. */
export const LOOKING = "looking";
