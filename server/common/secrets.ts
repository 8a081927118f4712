/** Secrets that are given in the environment. */

/** A webhook's secret must have this many characters. */
export const SHORTEST_SECRET = 16;

/** A secret is removed from the environment when it is read. This keeps it for any later server in the same process. */
const secrets = new Map<string, string | undefined>();

/** Reads a variable and removes it, because the agent's shell and MCP servers inherit the whole environment. */
export function takeSecret(name: string): string | undefined {
  if (name in process.env) secrets.set(name, process.env[name]?.trim() || undefined);
  delete process.env[name];
  return secrets.get(name);
}
