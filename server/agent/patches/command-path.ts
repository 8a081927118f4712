/**
 * The path of pi's own command. pi does not export the path, and its `exports` hide its package.json.
 * Resolving the path does not load pi.
 */

import { fileURLToPath } from "node:url";

export const PI_COMMAND = fileURLToPath(
  new URL("bundle/cli.js", import.meta.resolve("@earendil-works/pi-coding-agent")),
);
