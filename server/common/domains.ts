/** The domains that a sandbox may reach, as people type them. */

import { isIP } from "node:net";

const NAME = /^(\*\.)?([a-z0-9_]([a-z0-9_-]*[a-z0-9])?\.)+[a-z0-9-]+$/;

/** Gives a name, `*.` and a name, or an IPv4 address, with any port. Undefined if the text is none of those. */
export function toDomain(text: string): string | undefined {
  const typed = text.trim();
  // People paste whole URLs.
  const url = URL.parse(`https://${typed.replace(/^https?:\/\//i, "")}`);
  const name = url?.hostname.replace(/\.$/, "").replace(/^%2a/i, "*") ?? "";
  if (!url || url.username || name.length > 253 || !NAME.test(name)) return undefined;
  return url.port ? `${name}:${url.port}` : name;
}

/** Whether the domain names this machine or an address, and so could lead to a service that trusts its network. */
export function isAddress(domain: string): boolean {
  const [name = ""] = domain.split(":");
  return isIP(name) !== 0 || name.endsWith(".localhost");
}
