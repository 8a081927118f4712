/** Makes tokens, and the hashes by which they are stored. */

import { createHash, randomBytes, scrypt } from "node:crypto";

export function newToken(): string {
  return randomBytes(32).toString("base64url");
}

export function hashOf(token: string): string {
  return createHash("sha256").update(token).digest("base64url");
}

/**
 * Stands for one owner token in the database. What was stored under it stops counting when the token changes, however
 * it is changed.
 */
export class Issuer {
  private computed: Promise<string> | undefined;

  constructor(readonly token: string) {}

  /** A slow hash, since a person may have chosen the token, and a backup must not help to guess it. */
  fingerprint(): Promise<string> {
    this.computed ??= new Promise((resolve, reject) => {
      scrypt(this.token, "pier issuer", 18, (error, key) =>
        error ? reject(error) : resolve(key.toString("base64url")),
      );
    });
    return this.computed;
  }
}
