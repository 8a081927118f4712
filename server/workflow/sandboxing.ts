/** What the work on directories needs of the sandboxes. */

import type { PierEntry } from "../common/entries.ts";
import type { Sandboxed } from "../common/sandbox.ts";
import type { ProcessListener, TerminalHost } from "../workspace/terminals/process.ts";
import type { Operation, OperationParams, OperationResult } from "./operation-schemas.ts";

export interface Sandboxing {
  operate<Name extends Operation>(
    session: Sandboxed,
    name: Name,
    params: OperationParams<Name>,
  ): Promise<OperationResult<Name>>;
  startTerminals(session: Sandboxed, listener: ProcessListener): TerminalHost;
  /** These three never reject, and wait only so long for the sandbox. */
  beforeTools(session: Sandboxed, prompt: string | undefined): Promise<void>;
  beforeShell(session: Sandboxed): Promise<void>;
  afterWork(session: string): Promise<PierEntry[]>;
  /** Never rejects. */
  sessionEnded(session: string, deleted: boolean): Promise<void>;
}
