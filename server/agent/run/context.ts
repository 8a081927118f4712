import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Committer } from "../port/committer.ts";
import type { Host } from "../port/host.ts";
import type { PendingChanges } from "./pending-changes.ts";

/** What the parts of one agent share. */
export interface AgentContext {
  session: AgentSession;
  host: Host;
  pending: PendingChanges;
  commits: Committer;
}
