/** Changes to files, as the pairs of old and new text that ACP calls diffs. */

import type { ToolCall, ToolCallContent } from "@agentclientprotocol/sdk";
import { parsePatch, type StructuredPatchHunk } from "diff";
import { decodeText } from "../../../protocol/text.ts";
import { PierError, type Session } from "../../index.ts";

/** What an `edit` call asks for. pi also takes a single replacement in place of a list. */
export function diffsOfEdits(path: string, input: Record<string, unknown>): ToolCallContent[] {
  const edits: unknown[] = Array.isArray(input.edits) ? input.edits : [input];
  return edits.flatMap((edit) => {
    const { oldText, newText } = (edit ?? {}) as Record<string, unknown>;
    return typeof oldText === "string" && typeof newText === "string" ? { type: "diff", path, oldText, newText } : [];
  });
}

/** What a `write` call would do to the file as it is now. Undefined if the file exists and cannot be read whole. */
export async function diffOfWrite(
  session: Session,
  path: string,
  newText: string,
): Promise<ToolCallContent | undefined> {
  try {
    const { data, size } = await session.files.read(path);
    return data.length === size ? { type: "diff", path, oldText: decodeText(data), newText } : undefined;
  } catch (error) {
    const isNew = error instanceof PierError && error.code === "not_found";
    return isNew ? { type: "diff", path, oldText: null, newText } : undefined;
  }
}

/** What a call did, with one diff for each hunk of its unified patch. Undefined if the patch has no readable hunk. */
export function diffsOfPatch(path: string, patch: string): Pick<ToolCall, "content" | "locations"> | undefined {
  const hunks = hunksOf(patch);
  if (hunks.length === 0) return undefined;
  return {
    content: hunks.map((hunk) => ({
      type: "diff",
      path,
      oldText: hunk.oldLines === 0 && hunks.length === 1 ? null : sideOf(hunk, "-"),
      newText: sideOf(hunk, "+"),
    })),
    locations: hunks.map(({ newStart }) => ({ path, line: newStart })),
  };
}

function hunksOf(patch: string): StructuredPatchHunk[] {
  try {
    return parsePatch(patch).flatMap((file) => file.hunks);
  } catch {
    // An extension's tool can put anything in a field called `patch`.
    return [];
  }
}

function sideOf({ lines }: StructuredPatchHunk, sign: "+" | "-"): string {
  let text = "";
  for (const [index, line] of lines.entries()) {
    if (!line.startsWith(sign) && !line.startsWith(" ")) continue;
    // A line that starts with a backslash says that the line before it has no newline.
    const ending = lines[index + 1]?.startsWith("\\") ? "" : "\n";
    text += line.slice(1) + ending;
  }
  return text;
}
