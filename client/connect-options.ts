/** The options of `connect`. */

import type { PierError } from "../protocol/errors.ts";
import type { SocketConstructor } from "./connection/socket.ts";
import type { KeptState } from "./kept.ts";
import type { PendingCommand } from "./outbox.ts";
import type { OutboxStorage } from "./outbox-storage.ts";

export interface ConnectOptions {
  /** The server's URL, or a link with the token in its fragment. */
  url: string;
  token?: string | undefined;
  /** The name that other people see for this person. */
  name?: string | undefined;
  /** How long to keep trying for the first connection. Default: 10 seconds. `Infinity` is allowed. */
  connectTimeoutMs?: number | undefined;
  /** Ends the attempt to make the first connection, which then rejects with `closed`. It has no effect afterwards. */
  signal?: AbortSignal | undefined;
  /** Where to keep unanswered commands, such as `sessionStorage`. Commands that are already there are sent again. */
  storage?: OutboxStorage | undefined;
  /** Called with the reason why an attempt to connect failed, when the reason is known. The client keeps trying. */
  onProblem?: ((problem: PierError) => void) | undefined;
  /**
   * Called with the commands in `storage` if the server refuses the token during `connect`, since those commands can
   * then never be sent.
   */
  onUnsent?: ((commands: readonly PendingCommand[]) => void) | undefined;
  /** For runtimes with no global WebSocket. */
  WebSocket?: SocketConstructor | undefined;
  /**
   * Shown while the server is out of reach. With it, `connect` and `attach` can resolve before the server has answered.
   *
   * @internal
   */
  kept?: KeptState | undefined;
  /**
   * The session that the caller will attach first. It is asked for together with the `hello`, which saves a round trip.
   *
   * @internal
   */
  firstSession?: string | undefined;
}
