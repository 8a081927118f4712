/** Putting files, or the conversation, back as they were. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { command, inWorkflow, onFiles } from "../define.ts";

const restores = () => import("../../workflow/restores.ts");

export const UNDO = {
  previewRewind: command(COMMANDS.previewRewind, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    bulky: true,
    run: onFiles("previewRewind"),
  }),
  previewUndo: command(COMMANDS.previewUndo, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    bulky: true,
    run: onFiles("previewUndo"),
  }),
  restores: command(COMMANDS.restores, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    run: onFiles("restores"),
  }),
  rewind: command(COMMANDS.rewind, {
    role: "driver",
    directAccess: true,
    routing: "ordered",
    run: inWorkflow(restores, "rewind"),
  }),
  discard: command(COMMANDS.discard, {
    role: "driver",
    directAccess: true,
    routing: "ordered",
    run: inWorkflow(restores, "discard"),
  }),
  undo: command(COMMANDS.undo, {
    role: "driver",
    directAccess: true,
    routing: "ordered",
    run: inWorkflow(restores, "undo"),
  }),
};
