/** How a connection names its protocol and presents its token. */

/** The WebSocket subprotocol, and the `protocol` of each side's `hello`. */
export const PROTOCOL = "pier";
export const VERSION = 1;
export const HELLO = { type: "hello", protocol: PROTOCOL, version: VERSION } as const;

const TOKEN_PREFIX = "pier.token.";

/** A token must be able to travel in an HTTP header, so it is printable ASCII. */
export function isWellFormedToken(token: string): boolean {
  return /^[ -~]{1,1024}$/.test(token);
}

/** Browsers cannot set a header on an upgrade, so they offer the token as a second subprotocol. */
export function tokenToSubprotocol(token: string): string {
  const base64 = btoa(token);
  return TOKEN_PREFIX + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** The token in a `Sec-WebSocket-Protocol` header. Undefined if there is none, or it cannot be decoded. */
export function tokenFromSubprotocols(header: string): string | undefined {
  const offer = header.split(",").find((name) => name.trim().startsWith(TOKEN_PREFIX));
  if (!offer) return undefined;
  const base64 = offer.trim().slice(TOKEN_PREFIX.length).replaceAll("-", "+").replaceAll("_", "/");
  try {
    return atob(base64);
  } catch {
    return undefined;
  }
}
