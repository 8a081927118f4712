import { PierError } from "../../protocol/errors.ts";

/**
 * Removes the white space that copying adds around a key, and refuses a key that no HTTP header could carry. Node's own
 * error for such a header would quote the key.
 */
export function tidyApiKey(pasted: string): string {
  const key = pasted.trim();
  if (/^[\x20-\x7e]*$/.test(key)) return key;
  throw new PierError("invalid_request", "The key has a line break or a character that is not ASCII. Copy it again.");
}

/** A provider's error often quotes what it refused, perhaps inside JSON or an address. */
export function hideSecrets(text: string, secrets: string[]): string {
  const forms = secrets.flatMap((secret) => [
    secret,
    JSON.stringify(secret).slice(1, -1),
    encodeURIComponent(secret.toWellFormed()),
  ]);
  return forms.reduce((rest, form) => rest.replaceAll(form, "[hidden]"), text);
}
