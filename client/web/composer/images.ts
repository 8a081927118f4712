/** Turns a file into an image that fits in a prompt. */

import type { Image } from "../../index.ts";
import { PICTURE_TYPES } from "../ui/Picture.tsx";

/** Larger files are shrunk. A phone's photo is far larger than a model can use, and a few would not fit in a frame. */
const KEPT_BYTES = 1_500_000;
const LONGEST_SIDE_PX = 2000;

/** Undefined if the browser cannot draw the file. */
export async function toImage(file: File): Promise<Image | undefined> {
  const bitmap = await createImageBitmap(file).catch(() => undefined);
  if (!bitmap) return undefined;
  const blob = file.size <= KEPT_BYTES && PICTURE_TYPES.includes(file.type) ? file : await shrink(bitmap);
  bitmap.close();
  return { mimeType: blob.type as Image["mimeType"], data: new Uint8Array(await blob.arrayBuffer()) };
}

function shrink(bitmap: ImageBitmap): Promise<Blob> {
  const scale = Math.min(1, LONGEST_SIDE_PX / Math.max(bitmap.width, bitmap.height));
  const canvas = new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
  const context = canvas.getContext("2d") as OffscreenCanvasRenderingContext2D;
  // JPEG would turn transparent pixels black.
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
}
