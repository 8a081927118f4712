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
  return images?.map(({ mimeType, data }) => {
    // Node would skip what is not base64, and make a damaged image of a data URL.
    if (/[^\w\s+/=-]/.test(data)) throw new PierError("invalid_request", "An image's data must be bare base64.");
    return { mimeType, data: Buffer.from(data, "base64") };
  });
}
