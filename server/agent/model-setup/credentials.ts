/** The credentials in auth.json. pi's own store rewrites that file in place, so a crash could lose all of them. */

import type { Credential } from "@earendil-works/pi-ai";
import { AUTH_FILE } from "./pi-file.ts";

export function saveCredential(provider: string, credential: Credential): Promise<void> {
  const hasKey = credential.type === "api_key" && credential.key !== undefined;
  const literal = hasKey ? { ...credential, key: escapeForPi(String(credential.key)) } : credential;
  return AUTH_FILE.change((json) => json.set([provider], literal));
}

export function removeCredential(provider: string): Promise<void> {
  return AUTH_FILE.change((json) => json.set([provider], undefined));
}

/** pi runs a key that starts with `!` as a command, and expands `$NAME`. It reads `$!` and `$$` as plain characters. */
function escapeForPi(key: string): string {
  return key.replace(/^!|\$/g, (character) => `$${character}`);
}
