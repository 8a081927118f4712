/** Messages between nodes. Any of them may be lost. Those from one node that do arrive keep their order. */

import type { Cancel } from "../session/environment.ts";

export interface Bus {
  readonly connected: boolean;
  /** A node does not hear its own messages. */
  publish(subject: string, message: object): void;
  subscribe<Message>(subject: string, hear: (message: Message) => void): Cancel;
  close(): Promise<void>;
}

/** For a node that is alone. */
export const NO_BUS: Bus = { connected: true, publish: () => {}, subscribe: () => () => {}, close: async () => {} };

/** An id may hold dots, which divide a subject. */
export function subjectOf(kind: "node" | "session" | "presence", id: string): string {
  return `${kind}.${Buffer.from(id).toString("base64url")}`;
}

/** What every node hears. */
export const EVERYONE = "all";
