/** What the server and a sandbox's launcher say to each other. Both are trusted. */

/** What a sandbox is and may reach. */
export interface Policy {
  /** The program to run inside, and its arguments. */
  command: string[];
  /** The whole of its environment, apart from what points it at the proxy. */
  environment: Record<string, string>;
  readable: string[];
  /** Exceptions to `readable`. */
  hidden: string[];
  writable: string[];
  temporaryFolder: string;
  domains: string[];
}

export type ToLauncher = { type: "start"; policy: Policy } | { type: "allow"; domains: string[] };

/** "allowed" answers each "allow", once that is in force. */
export type FromLauncher = { type: "refused"; host: string } | { type: "allowed" };
