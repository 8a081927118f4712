/** Files that are attached to prompts. They are kept outside the project, so that they never show among its changes. */

import { hash } from "node:crypto";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { extname, join } from "node:path";
import type { Attachment } from "../../protocol/commands.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { firstBytes } from "../../protocol/text.ts";

/** Most file systems allow 255 bytes. */
const NAME_BYTES = 200;

/** Where each file will be. The same file gets the same path, so a prompt that is sent again is the same prompt. */
export function pathOf(folder: string, { name, data }: Attachment): string {
  return join(folder, hash("sha256", data).slice(0, 12), safeName(name));
}

/** The prompt's text, followed by where the agent finds the files. */
export function withPaths(text: string, folder: string, files: Attachment[]): string {
  if (files.length === 0) return text;
  const lines = files.map((file) => `Attached file: ${pathOf(folder, file)}`);
  return [text.trimEnd(), lines.join("\n")].filter(Boolean).join("\n\n");
}

export async function saveAll(folder: string, files: Attachment[]): Promise<void> {
  for (const file of files) {
    const path = pathOf(folder, file);
    try {
      await mkdir(join(path, ".."), { recursive: true, mode: 0o700 });
      await writeFile(`${path}.partial`, file.data, { mode: 0o600, flush: true });
      await rename(`${path}.partial`, path);
    } catch (cause) {
      throw new PierError("storage_failed", `Could not keep ${safeName(file.name)}: ${messageOf(cause)}`, { cause });
    }
  }
}

/** One name on one line, which cannot lead to another folder. */
function safeName(given: string): string {
  const name = (given.split(/[/\\]/).at(-1) ?? "").toWellFormed().replace(/[\p{Cc}\p{Bidi_Control}<>:"|?*]/gu, "_");
  if (/^[. ]*$/.test(name)) return "file";
  const extension = firstBytes(extname(name), 20);
  return firstBytes(name.slice(0, name.length - extname(name).length), NAME_BYTES) + extension;
}
