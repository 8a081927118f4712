/**
 * Turns untrusted bytes into an image that is safe to send to a model. Once a session holds a bad image, the provider
 * refuses every later request.
 */

import type { ImageContent } from "@earendil-works/pi-ai";
import { resizeImage } from "@earendil-works/pi-coding-agent";
import { fileTypeFromBuffer } from "file-type";
import { Image } from "../../../protocol/commands.ts";

/** Resolves with undefined unless the bytes decode as a kind of image that models accept. */
export async function toPicture(bytes: Uint8Array): Promise<ImageContent | undefined> {
  const found = await fileTypeFromBuffer(bytes);
  const kind = Image.properties.mimeType.enum.find((type) => type === found?.mime);
  const fitted = kind && (await resizeImage(bytes, kind));
  return fitted ? { type: "image", mimeType: fitted.mimeType, data: fitted.data } : undefined;
}
