/** Makes bytes from a stranger fit to show a model. A provider refuses every later request once it has a bad image. */

import type { ImageContent } from "@earendil-works/pi-ai";
import { resizeImage } from "@earendil-works/pi-coding-agent";
import { fileTypeFromBuffer } from "file-type";
import { Image } from "../../protocol/commands.ts";

/** Undefined unless they decode as a kind of image that models take. */
export async function toPicture(bytes: Uint8Array): Promise<ImageContent | undefined> {
  const found = await fileTypeFromBuffer(bytes);
  const kind = Image.properties.mimeType.enum.find((type) => type === found?.mime);
  const fitted = kind && (await resizeImage(bytes, kind));
  return fitted ? { type: "image", mimeType: fitted.mimeType, data: fitted.data } : undefined;
}
