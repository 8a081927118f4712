/** Names a download by its session's title. */

import { create } from "content-disposition";
import { firstBytes } from "../../../protocol/text.ts";

/** Well under the 255 bytes that file systems allow, since a browser may add a number. */
const LONGEST_NAME_BYTES = 120;

/** Characters that some file system refuses, and characters that are invisible or reorder the text around them. */
const UNSAFE = /[\s<>:"/\\|?*%\p{Cc}\p{Bidi_Control}]+/gu;
/** A leading dot hides a file, and a leading dash makes its name an option. */
const UNSAFE_START = /^[ .-]+/;
const WINDOWS_DEVICE = /^(con|prn|aux|nul|com\d|lpt\d) ?(\.|$)/i;

/** The value of `Content-Disposition`. A name that is not ASCII goes in `filename*`, as RFC 6266 has it. */
export function attachment(title: string | null, id: string, extension: string): string {
  const safe = (title ?? "").replace(UNSAFE, " ").replace(UNSAFE_START, "");
  const stem = firstBytes(safe, LONGEST_NAME_BYTES).replace(/[ .]+$/, "") || id;
  const name = `${WINDOWS_DEVICE.test(stem) ? "_" : ""}${stem}.${extension}`;
  return create(name, { fallback: name.replace(/[^ -~]/gu, "_") });
}
