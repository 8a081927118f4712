/** Keeps a path that somebody has typed inside one directory. */

import { realpath } from "node:fs/promises";
import { join, relative, resolve, sep } from "node:path";
import { contains, FILES } from "../../local/paths.ts";
import { PierError } from "../../protocol/errors.ts";

export class Confine {
  /** The data directory, unless the root is a worktree in there, from which no path leads to the rest. */
  readonly dataDir: string | undefined;

  /**
   * @param root A real path.
   * @param dataDir A real path. It holds the owner token and every session, so it is closed even inside the root.
   */
  constructor(
    readonly root: string,
    dataDir: string | undefined,
  ) {
    this.dataDir = dataDir && contains(join(dataDir, FILES.worktrees), root) ? undefined : dataDir;
  }

  allows(absolute: string): boolean {
    return contains(this.root, absolute) && !(this.dataDir && contains(this.dataDir, absolute));
  }

  /** Resolves and checks the path without touching the disk, so the path need not exist. */
  spell(path: string): string {
    const absolute = resolve(this.root, path);
    if (path.includes("\0") || !this.allows(absolute)) throw outside(path);
    return absolute;
  }

  /** Like `spell`, but gives the path as git names it: relative to the root, with forward slashes. */
  inside(path: string): string {
    return relative(this.root, this.spell(path)).replaceAll(sep, "/") || ".";
  }

  /**
   * Resolves the path, following symbolic links. A link that leads outside is refused like a missing file, so that the
   * error reveals nothing about what is outside.
   */
  async follow(path: string): Promise<string> {
    const real = await realpath(this.spell(path)).catch(() => undefined);
    if (real && this.allows(real)) return real;
    throw new PierError("not_found", `There is no ${JSON.stringify(path)} inside the session's directory.`);
  }
}

function outside(path: string): PierError {
  return new PierError("forbidden", `${JSON.stringify(path)} is outside what can be read from this session.`);
}
