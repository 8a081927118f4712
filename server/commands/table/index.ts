/** Every command of the server, each with its schema, who may give it, its routing and its handler. */

import type { CommandName, Params, Result } from "../../../protocol/commands.ts";
import type { CommandEntry } from "../define.ts";
import { ACCOUNTS } from "./accounts.ts";
import { CHAT } from "./chat.ts";
import { CONFIGURING } from "./configuring.ts";
import { CONNECTION } from "./connection.ts";
import { DRIVING } from "./driving.ts";
import { FILES } from "./files.ts";
import { HOLDING } from "./holding.ts";
import { MANAGING } from "./managing.ts";
import { MODEL_SETUP } from "./model-setup.ts";
import { NOTIFYING } from "./notifying.ts";
import { PAIRING } from "./pairing.ts";
import { READING } from "./reading.ts";
import { RESULTS } from "./results.ts";
import { REVIEW } from "./review.ts";
import { SANDBOX } from "./sandbox.ts";
import { SHARING } from "./sharing.ts";
import { TERMINALS } from "./terminals.ts";
import { TRANSFER } from "./transfer.ts";
import { UNDO } from "./undo.ts";
import { WORKSPACES } from "./workspaces.ts";
import { WORKTREES } from "./worktrees.ts";

/** The compiler checks that each command of the protocol has an entry, and that the entry has the right schema. */
type Complete = { [Name in CommandName]: CommandEntry<Params<Name>, Result<Name>> };

export const TABLE = {
  ...MANAGING,
  ...TRANSFER,
  ...CONNECTION,
  ...READING,
  ...DRIVING,
  ...RESULTS,
  ...CONFIGURING,
  ...MODEL_SETUP,
  ...SHARING,
  ...PAIRING,
  ...ACCOUNTS,
  ...NOTIFYING,
  ...FILES,
  ...WORKSPACES,
  ...REVIEW,
  ...UNDO,
  ...WORKTREES,
  ...SANDBOX,
  ...TERMINALS,
  ...HOLDING,
  ...CHAT,
} satisfies Complete;
