/** Putting files, or the conversation, back as they were. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { command, inWorkflow, onFiles } from "../define.ts";

const restores = () => import("../../workflow/restores.ts");

export const UNDO = {
  previewRewind: command(COMMANDS.previewRewind, {
    role: "driver",
    routing: "direct",
    bulky: true,
    run: onFiles("previewRewind"),
  }),
  previewUndo: command(COMMANDS.previewUndo, {
    role: "driver",
    routing: "direct",
    bulky: true,
    run: onFiles("previewUndo"),
  }),
  restores: command(COMMANDS.restores, { role: "driver", routing: "direct", run: onFiles("restores") }),
  rewind: command(COMMANDS.rewind, { role: "driver", routing: "ordered", run: inWorkflow(restores, "rewind") }),
  discard: command(COMMANDS.discard, { role: "driver", routing: "ordered", run: inWorkflow(restores, "discard") }),
  undo: command(COMMANDS.undo, { role: "driver", routing: "ordered", run: inWorkflow(restores, "undo") }),
};
