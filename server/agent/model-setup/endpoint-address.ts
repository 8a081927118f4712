/** The rules for an endpoint's address. No message quotes what was typed, since a key may have been pasted there. */

import { PierError } from "../../../protocol/errors.ts";
import type { ModelEndpoint } from "../../../protocol/model-setup.ts";

/** Returns the address in the form to which pi can add "/chat/completions". */
export function checkAddress(typed: string): string {
  const url = URL.parse(typed.trim());
  if (!url || !["http:", "https:"].includes(url.protocol)) {
    const example = "as in http://localhost:11434/v1";
    throw new PierError("invalid_request", `The address must start with http:// or https://, ${example}.`);
  }
  if (url.username || url.password || url.search || url.hash) {
    throw new PierError("invalid_request", "The address cannot have a password, a ? or a #. A key has its own field.");
  }
  return url.origin + url.pathname.replace(/\/+$/, "").replace(/\/(chat\/completions|models)$/, "");
}

/** An address that somebody wrote into models.json may have a password or a key in it. */
export function withoutSecrets(address: string): string {
  return address.replace(/\/\/[^/]*@/, "//").replace(/[?#].*/s, "");
}

/** A saved key is sent only to the server that it was saved for, so that a typing mistake cannot give it away. */
export function assertKeyMayGoTo(saved: ModelEndpoint, address: string): void {
  if (saved.hasKey && !isSameServer(saved.baseUrl, address)) {
    throw new PierError("invalid_request", "That is another server's address, so enter the key again, or remove it.");
  }
}

export function isSameServer(one: string, other: string): boolean {
  return URL.parse(one)?.origin === URL.parse(other)?.origin;
}
