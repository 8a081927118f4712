/** Posts to an address that a client chose. A guest's choice must never lead into the server's own network. */

import { lookup } from "node:dns";
import { request } from "node:https";
import type { LookupFunction } from "node:net";
import ipaddr from "ipaddr.js";
import { PierError } from "../../protocol/errors.ts";
import { isLoopback } from "../../protocol/reach.ts";

/** ipaddr.js has a name for every range that is private, reserved or a way to one of those. This is the rest. */
export const PUBLIC_RANGES = ["unicast"];

export class PrivateAddress extends PierError {
  constructor() {
    super("invalid_request", "A guest's endpoint must have a public address.");
  }
}

export interface Post {
  headers: Record<string, string>;
  body: Uint8Array;
  signal: AbortSignal;
  publicOnly: boolean;
}

/** Follows no redirect, and reads nothing of the answer's body. */
export async function post(
  url: URL,
  { headers, body, signal, publicOnly }: Post,
): Promise<{ status: number; retryAfter: string | undefined }> {
  if (publicOnly) assertPublicHost(url);
  // With no shared agent, there is no proxy and no open connection that would skip the lookup.
  const guard = publicOnly ? { agent: false, lookup: lookUpPublic } : {};
  return new Promise((resolve, reject) => {
    const sending = request(url, { method: "POST", headers, signal, ...guard }, (response) => {
      resolve({ status: response.statusCode ?? 0, retryAfter: response.headers["retry-after"] });
      response.destroy();
    });
    sending.on("error", reject).end(body);
  });
}

/** Checks what the URL itself shows. A name is checked at each connection, since its address can change. */
export function assertPublicHost({ hostname }: URL): void {
  const address = hostname.replace(/^\[|\]$/g, "");
  const isAllowed = ipaddr.isValid(address) ? isPublic(address) : !isLoopback(`https://${hostname}`);
  if (!isAllowed) throw new PrivateAddress();
}

const lookUpPublic: LookupFunction = (name, options, callback) => {
  lookup(name, options, (error, found, family) => {
    if (error) return callback(error, found, family);
    const addresses = typeof found === "string" ? [found] : found.map(({ address }) => address);
    callback(addresses.every(isPublic) ? null : new PrivateAddress(), found, family);
  });
};

function isPublic(address: string): boolean {
  if (!ipaddr.isValid(address)) return false;
  const parsed = ipaddr.process(address);
  // The library also calls the unassigned parts of IPv6 unicast, and one of those holds an old form of IPv4 address.
  const isAssigned = parsed.kind() === "ipv4" || parsed.match(ipaddr.parseCIDR("2000::/3"));
  return isAssigned && PUBLIC_RANGES.includes(parsed.range());
}
