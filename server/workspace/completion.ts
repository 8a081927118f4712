/** Suggests paths for what somebody has begun to type. */

import { join } from "node:path";
import { LIMITS } from "../../protocol/limits.ts";
import type { Confine } from "./confine.ts";
import { entriesOf } from "./directory.ts";
import { Repository } from "./git/repository.ts";
import { listFiles } from "./listing.ts";
import { byCodeUnits, Shortlist } from "./shortlist.ts";

/** Limits on a walk outside a repository, where nothing is ignored and the directory may be a whole home folder. */
const WALKED_FILES = 5000;
const WALKED_DIRECTORIES = 300;

interface Match {
  path: string;
  /** Whether the file's own name starts with what was typed after the last slash. */
  named: boolean;
  /** Breaks a tie between matches that rank the same. The lower position comes first. */
  position: number;
}

type Visit = (path: string, position: number) => void;

/**
 * Lists the paths that start with `text`, then files anywhere whose path contains `text`. Directories end in a slash.
 */
export async function completePath(confine: Confine, text: string): Promise<string[]> {
  const directory = text.slice(0, text.lastIndexOf("/") + 1);
  const start = text.slice(directory.length).toLowerCase();
  const fits = (name: string): boolean => name.toLowerCase().startsWith(start) && (start !== "" || name[0] !== ".");
  const { entries } = await listFiles(confine, directory, fits).catch(() => ({ entries: [] }));
  const near = entries.flatMap(({ name, kind }) => {
    return kind === "other" ? [] : `${directory}${name}${kind === "directory" ? "/" : ""}`;
  });
  if (start === "" || near.length >= LIMITS.completions) return near.slice(0, LIMITS.completions);

  const wanted = text.toLowerCase();
  const best = new Shortlist(LIMITS.completions, byRank);
  await visitFiles(confine, (path, position) => {
    const lower = path.toLowerCase();
    if (!lower.includes(wanted)) return;
    best.add({ path, named: lower.startsWith(start, lower.lastIndexOf("/") + 1), position });
  });
  const far = best.sorted().map(({ path }) => path);
  return [...new Set([...near, ...far])].slice(0, LIMITS.completions);
}

function byRank(a: Match, b: Match): number {
  if (a.named !== b.named) return a.named ? -1 : 1;
  return a.path.length - b.path.length || a.position - b.position || byCodeUnits(a.path, b.path);
}

/** Visits every file that git does not ignore. If git cannot be used, visits only the files near the top. */
async function visitFiles(confine: Confine, visit: Visit): Promise<void> {
  const repository = await Repository.open(confine).catch(() => undefined);
  if (!repository) return walk(confine, visit);
  try {
    let position = 0;
    for await (const paths of repository.files(["--cached", "--others"], ".")) {
      for (const path of paths) visit(path, position++);
    }
  } finally {
    await repository.close();
  }
}

/** The shallowest first. Links are not followed. */
async function walk(confine: Confine, visit: Visit): Promise<void> {
  const prefixes = [""];
  let files = 0;
  for (const [position, prefix] of prefixes.entries()) {
    if (files >= WALKED_FILES) break;
    const directory = join(confine.root, prefix);
    if (!confine.allows(directory)) continue;
    const below = new Shortlist(WALKED_DIRECTORIES, byCodeUnits);
    try {
      for await (const batch of entriesOf(directory, prefix)) {
        for (const entry of batch) {
          if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
          if (entry.isDirectory()) below.add(entry.name);
          if (!entry.isFile()) continue;
          files++;
          visit(prefix + entry.name, position);
        }
      }
    } catch {
      // A directory that cannot be read has nothing to suggest, and the others still do.
    }
    const room = WALKED_DIRECTORIES - prefixes.length;
    for (const name of below.sorted().slice(0, room)) prefixes.push(`${prefix}${name}/`);
  }
}
