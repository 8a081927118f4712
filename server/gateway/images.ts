/** Images in JSON, where bytes are base64. */

import Type, { type Static } from "typebox";
import { Image } from "../../protocol/commands.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { fromBase64 } from "../common/bytes.ts";

export const JsonImages = Type.Array(
  Type.Object({ mimeType: Image.properties.mimeType, data: Type.String({ contentEncoding: "base64" }) }),
  { maxItems: LIMITS.promptImages },
);

export function toImages(images: Static<typeof JsonImages> | undefined): Image[] | undefined {
  return images?.map(({ mimeType, data }) => ({ mimeType, data: fromBase64(data) }));
}
