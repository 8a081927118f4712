/** Reading a session's directory. */

import { COMMANDS } from "../../../protocol/commands.ts";
import { browse } from "../../workspace/listing.ts";
import { command, onFiles } from "../define.ts";

export const FILES = {
  listFiles: command(COMMANDS.listFiles, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    bulky: true,
    run: onFiles("listFiles"),
  }),
  readFile: command(COMMANDS.readFile, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    bulky: true,
    run: onFiles("readFile"),
  }),
  completePath: command(COMMANDS.completePath, {
    role: "driver",
    directAccess: true,
    routing: "direct",
    bulky: true,
    run: onFiles("completePath"),
  }),
  browse: command(COMMANDS.browse, {
    role: "owner",
    directAccess: true,
    routing: "direct",
    bulky: true,
    run: ({ path }, { directories }) => browse(directories, path),
  }),
};
