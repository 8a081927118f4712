/** The wording of what a session is told about its checkpoints. */

import { LIMITS } from "../../../protocol/limits.ts";
import type { PierEntry } from "../../common/entries.ts";
import type { Omission } from "../../workspace/checkpoints/store.ts";
import { toText } from "../../workspace/git/paths.ts";
import { counted, someOf } from "../wording.ts";
import type { RestoreStep } from "./log.ts";

const REASONS = {
  repository: "another repository",
  large: `over ${LIMITS.checkpointFileBytes / 2 ** 20} MiB`,
  unreadable: "not readable",
};

export function failureNotice(cause: string): PierEntry {
  const text = `No checkpoint was taken, so this turn's changes to files cannot be rewound: ${cause.replace(/\.$/, "")}.`;
  return { type: "notice", code: "no_checkpoint", text };
}

export function omissionsNotice(omitted: Omission[]): PierEntry {
  const names = someOf(omitted.map(([path, reason]) => `${toText(path)} (${REASONS[reason]})`));
  return { type: "notice", code: "not_covered", text: `Checkpoints leave these out, so a rewind does too: ${names}.` };
}

export function restoreNotice({
  kind,
  by,
  files,
  paths,
}: Pick<RestoreStep, "kind" | "by" | "files" | "paths">): PierEntry {
  const what = `${counted(files, "file")}: ${someOf(paths, files)}`;
  const deed = { rewind: `rewound ${what}`, discard: `discarded the changes to ${what}`, undo: `put back ${what}` };
  return { type: "notice", code: "restored", text: `${by.name} ${deed[kind]}.`, by };
}

export function finishedNotice(): PierEntry {
  const text = "The server stopped while it was restoring files, and has now restored the rest. That can be undone.";
  return { type: "notice", code: "restored", text };
}
