/** Images in JSON, where bytes are base64. */

import Type, { type Static } from "typebox";
import { Image } from "../../protocol/commands.ts";
import { PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";

export const JsonImages = Type.Array(
  Type.Object({ mimeType: Image.properties.mimeType, data: Type.String({ contentEncoding: "base64" }) }),
  { maxItems: LIMITS.promptImages },
);

export function toImages(images: Static<typeof JsonImages> | undefined): Image[] | undefined {
  return images?.map(({ mimeType, data }) => ({ mimeType, data: fromBase64(data) }));
}

export function fromBase64(text: string): Uint8Array {
  // Node would skip what is not base64, and make a damaged file of a data URL.
  if (/[^\w\s+/=-]/.test(text)) throw new PierError("invalid_request", "data must be bare base64.");
  return Buffer.from(text, "base64");
}
