/** What outlasts one session. pi loads its extensions anew for each, so this is kept on the process. */

export interface Continuation {
  holder: string;
  /** Resolves with the number of that hold's last report, once it has sent everything. */
  lastReport: Promise<number>;
}

export interface ProcessState {
  /** The copy of the extension that acts. pi can load two: an installed one, and the one that `pier pi` names. */
  copy: string;
  /** Whether each session that pi opens is connected. Undefined until the first session has started. */
  isOn?: boolean;
  lastSession?: string;
  /** Set while pi reloads its extensions. */
  reloading?: Continuation | undefined;
  /** By session, the ids of the links whose users may drive. */
  drivers: Map<string, Set<string>>;
}

const KEY = Symbol.for("pi-pier.extension");

export function processState(copy: string): ProcessState {
  const holder = globalThis as { [KEY]?: ProcessState };
  holder[KEY] ??= { copy, drivers: new Map() };
  return holder[KEY];
}
