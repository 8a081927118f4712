import { useSessionList } from "../shell/SessionLists.tsx";
import { titleOf } from "../util/format.ts";

/** A warning that names the other sessions that are running in, above or below a directory. Undefined if none is. */
export function useDirectoryWarning(cwd: string | undefined, own?: string): string | undefined {
  const contains = (outer: string, inner: string): boolean => `${inner}/`.startsWith(outer.replace(/\/?$/, "/"));
  const [first, ...more] = useSessionList().filter(
    (other) => cwd && other.running && other.id !== own && (contains(cwd, other.cwd) || contains(other.cwd, cwd)),
  );
  if (!first) return undefined;
  const who = more.length === 0 ? `“${titleOf(first)}” is` : `${more.length + 1} other sessions are`;
  return `${who} running in this directory. Agents that share files can undo each other's work.`;
}
