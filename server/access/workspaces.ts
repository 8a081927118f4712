/** The directories that sessions may run in. */

import { realpath, stat } from "node:fs/promises";
import { isAbsolute, relative, sep } from "node:path";
import { expandPath } from "../../local/paths.ts";
import { PierError } from "../../protocol/errors.ts";
import { misconfigured } from "../options.ts";
import type { Directories } from "../session/environment.ts";

export class Workspaces implements Directories {
  /** @param roots Real paths. The first is where a session runs unless it says otherwise. */
  private constructor(readonly roots: string[]) {}

  static async open(paths: string[]): Promise<Workspaces> {
    const roots = paths.map(async (path) => {
      const root = await realDirectory(path);
      if (!root) throw misconfigured(`The workspace ${path} is not a directory. Create it, or change --workspace.`);
      return root;
    });
    return new Workspaces(await Promise.all(roots));
  }

  async resolve(path: string | undefined): Promise<string> {
    const wanted = expandPath(path ?? ".", this.roots[0]);
    const real = await realDirectory(wanted);
    if (!real) {
      throw new PierError("bad_directory", `There is no directory ${wanted} on the server. Create it, or use another.`);
    }
    if (!this.roots.some((root) => contains(root, real))) {
      const advice = `Use a directory in ${this.roots.join(" or ")}, or start the server with --workspace for it.`;
      throw new PierError("bad_directory", `${real} is outside the server's workspaces. ${advice}`);
    }
    return real;
  }
}

/** With symbolic links followed, so that one cannot lead out of a workspace. */
async function realDirectory(path: string): Promise<string | undefined> {
  try {
    const real = await realpath(path);
    return (await stat(real)).isDirectory() ? real : undefined;
  } catch {
    return undefined;
  }
}

export function contains(root: string, path: string): boolean {
  const way = relative(root, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}
