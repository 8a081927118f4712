/** Which sessions are running in which directories. */

import { sep } from "node:path";
import { PierError } from "../../protocol/errors.ts";
import type { Deps } from "../session/index.ts";

/** Whether one directory is the other, or is inside it. */
export function overlap(a: string, b: string): boolean {
  const [outer, inner] = a.length <= b.length ? [a, b] : [b, a];
  return inner === outer || inner.startsWith(outer.endsWith(sep) ? outer : outer + sep);
}

export class Running {
  /** The directory of each session that is running in this process. */
  private readonly directories = new Map<string, string>();
  private readonly exclusive = new Set<{ directory: string; done: Promise<unknown> }>();
  /** Where git is committing or pushing. */
  private readonly inUseByGit = new Set<{ directory: string }>();

  constructor(private readonly deps: Pick<Deps, "store" | "directories">) {}

  /** Returns how many other sessions are running there. */
  add(session: string, directory: string): number {
    const others = [...this.directories.values()].filter((other) => overlap(directory, other));
    this.directories.set(session, directory);
    return others.length;
  }

  remove(session: string): void {
    this.directories.delete(session);
  }

  /** Runs `work` unless a session is running in the directory. A run that starts meanwhile can wait with `whenFree`. */
  async exclusively<Value>(
    directory: string,
    work: () => Promise<Value>,
    { shellsCount = false } = {},
  ): Promise<Value> {
    const done = this.whenFree(directory)
      .then(() => this.assertNoneRunning(directory, shellsCount))
      .then(work);
    const entry = { directory, done };
    this.exclusive.add(entry);
    return done.finally(() => this.exclusive.delete(entry));
  }

  /** Keeps `exclusively` out while git works. It does not hold up runs. */
  async withGit<Value>(directory: string, work: () => Promise<Value>): Promise<Value> {
    await this.whenFree(directory);
    const entry = { directory };
    this.inUseByGit.add(entry);
    return work().finally(() => this.inUseByGit.delete(entry));
  }

  async whenFree(directory: string): Promise<void> {
    const holders = [...this.exclusive].filter((entry) => overlap(entry.directory, directory));
    await Promise.allSettled(holders.map(({ done }) => done));
  }

  /**
   * Says what is at work in the directory, if anything. Guests can read this, so it does not say which session. The
   * store is asked, since another node of a cluster may see the same directory.
   *
   * @param options.exceptRunOf A session whose run does not count.
   */
  async obstacleIn(directory: string, { shellsCount = false, exceptRunOf = "" }): Promise<string | undefined> {
    const { store, directories } = this.deps;
    if ([...this.inUseByGit].some((entry) => overlap(entry.directory, directory))) {
      return "git is committing or pushing in this directory. Wait for it.";
    }
    for (const id of await store.running()) {
      const other = await store.read(id);
      if (!other || other.state.chat) continue;
      const runs = other.state.run && id !== exceptRunOf;
      const hasShell = shellsCount && other.state.shells.length > 0;
      if (!runs && !hasShell) continue;
      if (!overlap(directory, await directories.resolve(other.cwd).catch(() => other.cwd))) continue;
      const session = exceptRunOf ? "Another session" : "A session";
      return `${runs ? session : "A `!` command"} is running in this directory. Wait for it, or stop it first.`;
    }
    return undefined;
  }

  private async assertNoneRunning(directory: string, shellsCount: boolean): Promise<void> {
    const obstacle = await this.obstacleIn(directory, { shellsCount });
    if (obstacle) throw new PierError("busy", obstacle);
  }
}
