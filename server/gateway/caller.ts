/** Who is calling, and what of the server a command can reach. */

import type { Actor } from "../../protocol/people.ts";
import type { Keyring } from "../access/keyring.ts";
import type { Pass } from "../access/pass.ts";
import type { Workspaces } from "../access/workspaces.ts";
import type { Channels } from "../channels/channels.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { Sessions } from "../session/sessions.ts";
import type { Transfers } from "../session/transfer.ts";
import type { Attachments } from "./attachments.ts";

export interface Services {
  sessions: Sessions;
  transfers: Transfers;
  keyring: Keyring;
  cluster?: Cluster | undefined;
  channels?: Channels | undefined;
  workspaces: Workspaces;
  /** A real path, if there is one. */
  dataDir: string | undefined;
  /** Where others reach the server, if it knows better than its clients do. With no slash at its end. */
  base: string | null;
}

export interface Caller {
  services: Services;
  pass: Pass;
  actor: Actor;
  /** Only a connection has them. */
  attachments?: Attachments | undefined;
}
