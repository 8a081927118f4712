/** Reading a session's directory. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { completePath } from "../../workspace/completion.ts";
import type { Confine } from "../../workspace/confine.ts";
import { browse, listFiles, readChunk } from "../../workspace/listing.ts";
import { type Context, command, type Target } from "../define.ts";

export const FILES = {
  listFiles: command(COMMANDS.listFiles, {
    role: "driver",
    routing: "direct",
    bulky: true,
    run: inDirectory((confine, { path = "." }) => listFiles(confine, path)),
  }),
  readFile: command(COMMANDS.readFile, {
    role: "driver",
    routing: "direct",
    bulky: true,
    run: inDirectory((confine, { path, offset = 0 }) => readChunk(confine, path, offset)),
  }),
  completePath: command(COMMANDS.completePath, {
    role: "driver",
    routing: "direct",
    bulky: true,
    run: inDirectory(async (confine, { text }) => ({ paths: await completePath(confine, text) })),
  }),
  browse: command(COMMANDS.browse, {
    role: "owner",
    routing: "direct",
    bulky: true,
    run: ({ path }, { workspaces }) => browse(workspaces, path),
  }),
};

function inDirectory<Input extends Target, Output>(
  read: (confine: Confine, params: Input) => Promise<Output>,
): (params: Input, context: Context) => Promise<Output> {
  return async (params, { workflow }) => read(await workflow.confineOf(params.session), params);
}
