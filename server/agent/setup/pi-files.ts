import { statSync } from "node:fs";
import { join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";

/** A text that changes whenever the file of that name in pi's directory does. It is empty if there is no such file. */
export function versionOf(name: string): string {
  try {
    const { ino, size, mtimeMs } = statSync(join(getAgentDir(), name));
    return `${ino} ${size} ${mtimeMs}`;
  } catch {
    return "";
  }
}
