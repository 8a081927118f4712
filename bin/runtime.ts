/** Sets Node up for a server. A program that embeds Pier makes these choices itself. */

import { enableCompileCache } from "node:module";
import { setFlagsFromString } from "node:v8";

/** Call it before the server's modules are loaded. */
export function tuneRuntime(): void {
  enableCompileCache();
  // Loading pi would make V8 grow its young generation to about 100 MB, for good. Its limit cannot be set this late.
  const chosen = [...process.execArgv, process.env.NODE_OPTIONS].some((flags) => /semi.space/.test(flags ?? ""));
  if (!chosen) setFlagsFromString("--semi-space-growth-factor=1");
}
