/** Decides whether a request may come in, by its Host and its Origin. */

import type { X509Certificate } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { hostname, networkInterfaces } from "node:os";
import { PierError } from "../../protocol/errors.ts";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];

export interface HostCheckOptions {
  allowOrigins: readonly string[];
  publicUrl: URL | undefined;
  /** The server answers to the names in its own certificate. */
  certificate: X509Certificate | undefined;
}

export class HostCheck {
  private hostnames = new Set(LOOPBACK_NAMES);

  constructor(readonly options: HostCheckOptions) {}

  /** Admits the names by which the bound address is reached. */
  boundTo(host: string): void {
    const names = isWildcard(host) ? [host, hostname(), ...interfaceAddresses()] : [host];
    this.hostnames = new Set([...LOOPBACK_NAMES, ...names.map((name) => asUrlHost(name).toLowerCase())]);
  }

  /**
   * A page on any site can make a browser call this server, directly or by pointing the site's own name at this
   * address. Any port is accepted in Host, so that a tunnel works. A page on another port of the same host is still a
   * foreign origin.
   */
  check({ host = "", origin }: IncomingHttpHeaders, scheme: string): void {
    const { publicUrl, allowOrigins } = this.options;
    const asked = URL.parse(`${scheme}://${host}`);
    const direct = asked && !asked.username && this.answersTo(asked.hostname) ? asked : undefined;
    const proxied = asked && !asked.username && asked.hostname === publicUrl?.hostname;
    if (!direct && !proxied) {
      throw new PierError("forbidden_host", `This server does not answer to the host ${quote(host)}. ${this.advice()}`);
    }
    if (origin !== undefined && ![direct?.origin, publicUrl?.origin, ...allowOrigins].includes(origin)) {
      const advice = `${this.advice()} For a web app of your own, use --allow-origin.`;
      throw new PierError("forbidden_origin", `Pages from ${quote(origin)} may not use this server. ${advice}`);
    }
  }

  private answersTo(name: string): boolean {
    return this.hostnames.has(name) || this.options.certificate?.checkHost(name) !== undefined;
  }

  private advice(): string {
    const { publicUrl } = this.options;
    if (publicUrl) return `Its --public-url is ${publicUrl.href}; use that address, or correct the setting.`;
    return "Use the address that it printed or, behind a proxy, start it with --public-url.";
  }
}

export function isWildcard(host: string): boolean {
  return host === "0.0.0.0" || host === "::";
}

export function isLoopback(address: string): boolean {
  return /^(::1$|(::ffff:)?127\.)/.test(address);
}

/** An IPv6 address goes in brackets. */
export function asUrlHost(host: string): string {
  return host.includes(":") ? `[${host}]` : host;
}

/** This machine's first address that is not loopback, which is the likeliest to be reached by a phone. */
export function networkUrl(port: number): string | undefined {
  const found = Object.values(networkInterfaces())
    .flat()
    .find((one) => one?.family === "IPv4" && !one.internal);
  return found && `http://${found.address}:${port}`;
}

function interfaceAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((addresses) => addresses?.map(({ address }) => address) ?? []);
}

function quote(header: string): string {
  return JSON.stringify(header);
}
