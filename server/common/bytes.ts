import { createHash } from "node:crypto";
import { PierError } from "../../protocol/errors.ts";

/**
 * A short id for some content. Stored values and chat records are found by this id, so the algorithm must never change.
 */
export function hash(data: Uint8Array | string): string {
  return createHash("sha256").update(data).digest().toString("base64url", 0, 18);
}

export function fromBase64(text: string): Uint8Array {
  // Node skips characters that are not base64, so it would decode a data URL into a damaged file.
  if (/[^\w\s+/=-]/.test(text)) throw new PierError("invalid_request", "data must be bare base64.");
  return Buffer.from(text, "base64");
}
