/** Turns chosen, pasted and dropped files into what a prompt carries: images for the model to see, and other files. */

import { type Attachment, type Image, LIMITS } from "../../index.ts";
import { toImage } from "./images.ts";

export interface Attached {
  images: Image[];
  files: Attachment[];
}

/** The rest of a frame is kept for the prompt's text. */
const ATTACHED_BYTES = LIMITS.frameBytes - 2 * LIMITS.promptBytes;

/** A file that is not an image, or that the browser cannot draw, is attached as it is. */
export async function readAttached(chosen: File[], already: Attached): Promise<Attached> {
  const added: Attached = { images: [], files: [] };
  let bytes = [...already.images, ...already.files].reduce((total, { data }) => total + data.length, 0);
  for (const file of chosen) {
    const image = await toImage(file);
    bytes += image?.data.length ?? file.size;
    if (bytes > ATTACHED_BYTES) {
      const advice = "Put it in the session's directory, and name it with @.";
      throw new Error(
        `${file.name} does not fit: a prompt can carry ${ATTACHED_BYTES / 2 ** 20} MiB of files. ${advice}`,
      );
    }
    if (image) added.images.push(image);
    else added.files.push({ name: file.name || "file", data: await bytesOf(file) });
  }
  if (already.images.length + added.images.length > LIMITS.promptImages) {
    throw new Error(`A prompt can have ${LIMITS.promptImages} images.`);
  }
  if (already.files.length + added.files.length > LIMITS.promptFiles) {
    throw new Error(`A prompt can have ${LIMITS.promptFiles} files.`);
  }
  return added;
}

async function bytesOf(file: File): Promise<Uint8Array> {
  const buffer = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. If it is a folder, attach the files in it.`);
  });
  return new Uint8Array(buffer);
}
