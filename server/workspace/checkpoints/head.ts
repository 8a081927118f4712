/** Finds the commit at which a turn begins. Starting git for that would cost as much as a small checkpoint. */

import { join } from "node:path";
import { commitAt } from "../git/commits.ts";
import { type Project, textOf } from "./project.ts";

/** Only a plain name in ASCII is followed. With no "..", it cannot lead out of the repository. */
const ON_BRANCH = /^ref: (?!.*\.\.)(refs\/heads\/[\w./-]+)\n$/;
const COMMIT_ID = /^([0-9a-f]{40}|[0-9a-f]{64})\n$/;

/** Like `commitAt`. git is asked only if the commit is not in a file of its own, as when the refs have been packed. */
export async function headOf(root: string, { layout }: Project): Promise<string | null> {
  if (layout === "none") return null;
  if (typeof layout !== "object") return commitAt(root);
  const head = await textOf(join(layout.gitDir, "HEAD"));
  const branch = ON_BRANCH.exec(head)?.[1];
  const target = branch ? await textOf(join(layout.commonDir, branch)) : head;
  return COMMIT_ID.exec(target)?.[1] ?? commitAt(root);
}
