/** Decides whether a request may come in, by its Host, its Origin and its token. */

import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { hostname, networkInterfaces } from "node:os";
import { PierError } from "../../protocol/errors.ts";
import { tokenFromSubprotocols } from "../../protocol/handshake.ts";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];

export class Gate {
  private readonly tokenDigest: Buffer;
  private hostnames = new Set(LOOPBACK_NAMES);

  constructor(
    token: string,
    readonly allowedOrigins: readonly string[],
  ) {
    this.tokenDigest = digest(token);
  }

  /** Admits the names by which the bound address is reached. */
  boundTo(host: string): void {
    const names = isWildcard(host) ? [host, hostname(), ...interfaceAddresses()] : [host];
    this.hostnames = new Set([...LOOPBACK_NAMES, ...names.map((name) => asUrlHost(name).toLowerCase())]);
  }

  /**
   * A page on any site can make a browser call this server, directly or by pointing its own name here. The port in
   * Host is free, so that a tunnel works; a page on another port of the same host is still a foreign origin.
   */
  checkSource({ host = "", origin }: IncomingHttpHeaders): void {
    const own = URL.parse(`http://${host}`);
    if (!own || own.username || !this.hostnames.has(own.hostname)) {
      const advice = "Use the address that the server printed, or start it with --host.";
      throw new PierError(
        "forbidden_host",
        `This server does not answer to the host ${JSON.stringify(host)}. ${advice}`,
      );
    }
    if (origin !== undefined && origin !== own.origin && !this.allowedOrigins.includes(origin)) {
      const advice = "If the page is yours, start the server with --allow-origin for it.";
      throw new PierError(
        "forbidden_origin",
        `Pages from ${JSON.stringify(origin)} may not use this server. ${advice}`,
      );
    }
  }

  checkToken(headers: IncomingHttpHeaders): void {
    const bearer = /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1];
    const token = bearer ?? tokenFromSubprotocols(headers["sec-websocket-protocol"] ?? "");
    if (token === undefined || !timingSafeEqual(digest(token), this.tokenDigest)) {
      throw new PierError(
        "unauthorized",
        "The token is missing or wrong. Use the one in the link that the server printed.",
      );
    }
  }
}

export function isWildcard(host: string): boolean {
  return host === "0.0.0.0" || host === "::";
}

/** An IPv6 address goes in brackets. */
export function asUrlHost(host: string): string {
  return host.includes(":") ? `[${host}]` : host;
}

function interfaceAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((addresses) => addresses?.map(({ address }) => address) ?? []);
}

/** Digests have equal lengths, which a comparison in constant time needs. */
function digest(token: string): Buffer {
  return createHash("sha256").update(token).digest();
}
