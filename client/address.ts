/** Works out where to connect from whichever form of the server's address a person has at hand. */

import { PierError } from "../protocol/errors.ts";
import { isWellFormedToken } from "../protocol/handshake.ts";

export interface Address {
  /** The server's URL, with no slash at its end. */
  base: string;
  token: string;
}

export function resolveAddress(text: string, token: string | undefined): Address {
  const { base, token: inLink } = splitAddress(text);
  const found = token?.trim() || inLink;
  if (!found)
    throw new PierError("unauthorized", "No token was given. Use the one in the link that the server printed.");
  if (!isWellFormedToken(found)) {
    throw new PierError("unauthorized", "The token has characters that no token has. Copy it again from the link.");
  }
  return { base, token: found };
}

/** Takes the server's URL, its socket's URL, or a link with the token in its fragment. */
export function splitAddress(text: string): { base: string; token: string | null } {
  const url = parse(text.trim().replace(/^ws/i, "http"));
  if (!url) {
    throw new PierError(
      "bad_configuration",
      "The server's URL must start with http:// or https://, as in http://127.0.0.1:4141.",
    );
  }
  // A final "/ws" is the socket's endpoint and is removed. A final "/ws/" is a base path and is kept.
  const base = url.origin + url.pathname.replace(/\/ws$|\/+$/, "");
  return { base, token: new URLSearchParams(url.hash.slice(1)).get("token") };
}

function parse(text: string): URL | undefined {
  return /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
}
