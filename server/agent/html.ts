/** Turns a session file into pi's own page. */

import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { getPackageDir } from "@earendil-works/pi-coding-agent";

/** Through pi's command, since its SDK exports only a session that it has a file for, and blocks while it does. */
export async function renderHtml(jsonl: AsyncIterable<string>): Promise<Uint8Array> {
  const folder = await mkdtemp(join(tmpdir(), "pier-export-"));
  try {
    await writeFile(join(folder, "session.jsonl"), jsonl);
    const command = [join(getPackageDir(), "dist/bundle/cli.js"), "--export", "session.jsonl", "session.html"];
    const env = { HOME: folder, PI_CODING_AGENT_DIR: folder, PI_OFFLINE: "1" };
    await promisify(execFile)(process.execPath, command, { cwd: folder, env });
    return await readFile(join(folder, "session.html"));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
