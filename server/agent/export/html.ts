/** Turns a session file into pi's own HTML page. */

import { execFile } from "node:child_process";
import { mkdtemp, open, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough, pipeline, type Readable } from "node:stream";
import { promisify } from "node:util";
import { PI_COMMAND } from "../patches/command-path.ts";
import { COLOURS_STYLE } from "./html-colours.ts";

/** How much of the page is searched for `</head>`. The head holds only the style sheet, which is much smaller. */
const HEAD_BYTES = 256 * 1024;

/** Runs pi's command, since pi's SDK can export only a session that has a file, and blocks the thread while it does. */
export async function renderHtml(jsonl: AsyncIterable<string>, signal: AbortSignal | undefined): Promise<Readable> {
  const folder = await mkdtemp(join(tmpdir(), "pier-export-"));
  try {
    await writeFile(join(folder, "session.jsonl"), jsonl, { signal });
    const command = [PI_COMMAND, "--export", "session.jsonl", "session.html"];
    const env = { HOME: folder, PI_CODING_AGENT_DIR: folder, PI_OFFLINE: "1" };
    await promisify(execFile)(process.execPath, command, { cwd: folder, env, signal, killSignal: "SIGKILL" });
    return await readWithColours(join(folder, "session.html"));
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** An open file can be read after it is removed, and its space is freed when the stream ends or is destroyed. */
async function readWithColours(path: string): Promise<Readable> {
  const file = await open(path);
  try {
    const { buffer } = await file.read(Buffer.alloc(HEAD_BYTES), 0, HEAD_BYTES, 0);
    const headEnd = buffer.indexOf("</head>");
    if (headEnd < 0) throw new Error("pi's page has no head to put colours in.");
    const page = new PassThrough();
    page.write(buffer.subarray(0, headEnd));
    page.write(COLOURS_STYLE);
    // An error destroys `page`, so the reader of `page` sees the error and the callback can ignore it.
    return pipeline(file.createReadStream({ start: headEnd }), page, () => {});
  } catch (error) {
    await file.close();
    throw error;
  }
}
