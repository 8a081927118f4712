/** What Pier needs of systemd or launchd. */

import { execFile } from "node:child_process";

/** Starts each file that Pier writes for a manager. A file without it is somebody else's, and is never changed. */
export const NOTICE = 'Written by "pier service install", which replaces this file each time it runs.';

export interface Service {
  /** The program and its arguments. */
  command: string[];
  directory: string;
  /** May hold secrets. */
  environment: Record<string, string>;
  dataDir: string;
  logFile: string;
  stopTimeoutMs: number;
}

export interface State {
  /** The manager runs the server, or is about to run it again. */
  active: boolean;
  /** The server has ended, and has not been started again yet. */
  exited: boolean;
}

export interface Manager {
  readonly name: string;
  /** The unit, or the property list. */
  readonly file: string;
  /** What a person types to start the installed service. */
  readonly startCommand: string;
  /** The content of each file that defines the service, by its path. Throws if the format cannot hold a value. */
  render(service: Service): Map<string, string>;
  /** Rejects, with advice, if this user has no manager. */
  state(): Promise<State>;
  /** Reads the files, and starts the service, now and at each login. A server that is running is stopped first. */
  start(stopTimeoutMs: number): Promise<void>;
  /** Resolves once the server has ended. The service starts again at the next login. */
  stop(stopTimeoutMs: number): Promise<void>;
  /** Stops the service for good, and calls `removeFiles` at the right moment. */
  remove(stopTimeoutMs: number, removeFiles: () => void): Promise<void>;
  /** Says when the service will not be running, if there is such a time. */
  limitation(): Promise<string | undefined>;
}

export interface Outcome {
  succeeded: boolean;
  output: string;
  /** What the program said was wrong, or why it could not be run. */
  problem: string;
}

export function attempt(program: string, args: string[]): Promise<Outcome> {
  return new Promise((resolve) => {
    execFile(program, args, (error, output, stderr) => {
      const fallback = error?.code === "ENOENT" ? `there is no ${program}` : `status ${error?.code ?? error?.signal}`;
      resolve({ succeeded: !error, output, problem: stderr.trim() || fallback });
    });
  });
}

export async function run(program: string, args: string[]): Promise<void> {
  const { succeeded, problem } = await attempt(program, args);
  if (!succeeded) throw new Error(`"${[program, ...args].join(" ")}" failed: ${problem}`);
}
