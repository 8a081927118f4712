/** What the server and a sandbox's supervisor say to each other. The server believes nothing that it is sent. */

import Type, { type Static, type TUnsafe } from "typebox";
import { decodeCbor } from "../../protocol/cbor-decode.ts";
import { encodeCbor } from "../../protocol/cbor-encode.ts";
import type { TreeNode } from "../../protocol/finding.ts";
import type { Item } from "../../protocol/items.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Bytes, Count, Id, Nullable, STRICT } from "../../protocol/scalars.ts";
import { TerminalSize } from "../../protocol/workspace/terminals.ts";
import { Done, ENVELOPES, type Envelope, request } from "../common/port/envelopes.ts";
import type { ToAgent } from "../common/port/to-agent.ts";
import type { StoredSession } from "../common/state.ts";
import { variant } from "../common/variant.ts";
import type { Codec } from "../workers/channel.ts";
import type { PlainPiOptions } from "../workers/messages.ts";
import { OPERATION_SCHEMAS } from "../workflow/operation-schemas.ts";
import type { ToProcess } from "../workspace/terminals/messages.ts";

/** The wire's own decoder, since it is made for input from strangers, and limits its size, depth and parts. */
export const CODEC: Codec = { encode: encodeCbor, decode: decodeCbor, frameBytes: LIMITS.sandboxMessageBytes };

export interface Start {
  session: string;
  cwd: string;
  pi: PlainPiOptions;
  /** Files for pi's agent directory, by name. */
  piFiles: Record<string, string>;
  /** What to tell the session of the parts of pi's set-up that were left out. */
  warnings: string[];
  /** Node's flags for the session's workers. The supervisor's own say nothing of the server's heap. */
  workerFlags: string[];
}

/** For what the server sends, which the supervisor need not check. */
function trusted<Value>(): TUnsafe<Value> {
  return Type.Unsafe<Value>({});
}

export const LONGEST_TEXT = 8000;
const Text = Type.String({ maxLength: LONGEST_TEXT });

const Reading = Type.Union([
  Type.Object(
    {
      ended: Type.Literal(false),
      position: Count,
      data: Type.String({ maxLength: 2 * LIMITS.terminalSnapshotLength }),
      size: Type.Optional(TerminalSize),
    },
    STRICT,
  ),
  Type.Object({ ended: Type.Literal(true), exitCode: Nullable(Type.Integer()) }, STRICT),
]);

export const SUPERVISOR_REQUESTS = {
  ...OPERATION_SCHEMAS,
  ping: request({}, Done),
  beforeTools: request({ prompt: Type.Optional(Id) }, Done),
  beforeShell: request({}, Done),
  /** Gives the notices of the run's checkpoints. */
  afterWork: request(
    {},
    Type.Array(Type.Object({ code: Type.Enum(["no_checkpoint", "not_covered"]), text: Text }), { maxItems: 100 }),
  ),
  openTerminal: request({ terminal: Id, size: TerminalSize }, Done),
  readTerminal: request({ terminal: Id, after: Type.Optional(Count) }, Reading),
  stopTerminals: request({}, Done),
  /** Packs what `head` has and `base` lacks into a file, and gives its size. */
  pack: request({ head: Id, base: Id }, Count),
  readPack: request({ offset: Count }, Bytes),
};
export type SupervisorRequests = typeof SUPERVISOR_REQUESTS;

/** All that a sandbox can ask of the store. None names a session, since it can read only its own. */
export const STORE_REQUESTS = {
  read: request({}, trusted<StoredSession | undefined>()),
  item: request({ id: Id }, trusted<Item | undefined>()),
  page: request({ from: Id }, trusted<Item[]>()),
  tree: request({ after: Type.Optional(Id) }, trusted<TreeNode[]>()),
};
export type StoreRequests = typeof STORE_REQUESTS;

export type ToSupervisor =
  | Envelope
  | ({ type: "start" } & Start)
  /** The first message with a new `port` number starts a worker for it. */
  | { type: "port"; port: number; message: ToAgent }
  | { type: "closePort"; port: number }
  | { type: "terminal"; message: ToProcess };

export const FromSupervisor = Type.Union([
  /** The message is checked by whoever listens to the port. */
  variant("port", { port: Count, message: Type.Unknown() }),
  ...ENVELOPES,
  variant("portLost", { port: Count, reason: Text }),
  /** The port's worker has ended. */
  variant("portClosed", { port: Count }),
  variant("terminalEnded", { terminal: Id }),
  variant("terminalsLost", { stderr: Text }),
  variant("log", { text: Text }),
]);
export type FromSupervisor = Static<typeof FromSupervisor>;
