/** Looks at paths on the disk, to decide what a checkpoint does with each. */

import { constants, type Stats } from "node:fs";
import { access } from "node:fs/promises";
import { LIMITS } from "../../../protocol/limits.ts";
import { statsOf } from "../disk.ts";
import { onDisk, parentsOf } from "../git/paths.ts";
import type { Omission } from "./store.ts";

export interface Finding {
  path: string;
  /** Present for a file or a link that can be stored. */
  stats?: Stats;
  omitted?: Omission[1];
}

/** One look at a directory. It never follows a link, and examines each directory inside only once. */
export class Examiner {
  private readonly directories = new Map<string, Promise<Stats | undefined>>();

  constructor(private readonly root: string) {}

  /** Like `lstat`, but a path that leads through a link or a file does not exist. */
  async statsOf(path: string): Promise<Stats | undefined> {
    for (const parent of parentsOf(path)) {
      if (!(await this.parent(parent))?.isDirectory()) return undefined;
    }
    return statsOf(onDisk(this.root, path));
  }

  parent(path: string): Promise<Stats | undefined> {
    let stats = this.directories.get(path);
    if (!stats) {
      stats = statsOf(onDisk(this.root, path));
      this.directories.set(path, stats);
    }
    return stats;
  }

  /** @param path As git lists it, with a slash at the end of a repository inside the directory. */
  async examine(path: string): Promise<Finding> {
    if (path.endsWith("/")) return { path, omitted: "repository" };
    const stats = await this.statsOf(path);
    if (stats?.isSymbolicLink()) return { path, stats };
    if (!stats?.isFile()) return { path };
    if (stats.size > LIMITS.checkpointFileBytes) return { path, omitted: "large" };
    return (await this.isReadable(path, stats)) ? { path, stats } : { path, omitted: "unreadable" };
  }

  /** One unreadable file would make git give up on all the others. */
  private async isReadable(path: string, { uid, mode }: Stats): Promise<boolean> {
    if (uid === process.getuid?.() && mode & constants.S_IRUSR) return true;
    return access(onDisk(this.root, path), constants.R_OK).then(
      () => true,
      () => false,
    );
  }
}
