/** Reads the flags with which the user has limited this process's heap. */

const LIMIT_FLAG = /--(max.(?:old|semi).space.size(?:.percentage)?)[= ]+([\d.]+)/g;

export interface HeapLimit {
  /** As it was typed, since Node also accepts underscores for its dashes. */
  name: string;
  value: string;
}

/** Of two limits with one name, the later counts. The command line overrides `NODE_OPTIONS`, so it comes last. */
export function heapLimits(): HeapLimit[] {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(" ");
  return Array.from(flags.matchAll(LIMIT_FLAG), ([, name = "", value = ""]) => ({ name, value }));
}
