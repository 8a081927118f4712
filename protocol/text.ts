/** Measures and cuts text in UTF-8 bytes, never inside a character. */

const BEYOND_ASCII = /[\u0080-\uffff]/;

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export function encodeText(text: string): Uint8Array {
  return encoder.encode(text);
}

/** Keeps a leading U+FEFF, which is part of the text here and counts towards offsets. */
export function decodeText(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

export function byteLength(text: string): number {
  return BEYOND_ASCII.test(text) ? encodeText(text).length : text.length;
}

/** The longest prefix of `text` that fits in `limit` bytes. The cost does not grow with the text's length. */
export function firstBytes(text: string, limit: number): string {
  if (text.length * 3 <= limit) return text.toWellFormed();
  const start = text.slice(0, limit);
  if (!BEYOND_ASCII.test(start)) return start;
  const room = new Uint8Array(limit);
  const { read } = encoder.encodeInto(text, room);
  return text.slice(0, read).toWellFormed();
}

/** The longest suffix of `text` that fits in `limit` bytes. The cost does not grow with the text's length. */
export function lastBytes(text: string, limit: number): string {
  // Take one code unit more than can fit, so that a surrogate pair that the slice cuts is dropped below.
  const bytes = encodeText(text.slice(-limit - 1));
  let start = Math.max(0, bytes.length - limit);
  while (isContinuationByte(bytes[start])) start++;
  return decodeText(bytes.subarray(start));
}

function isContinuationByte(byte: number | undefined): boolean {
  return byte !== undefined && (byte & 0xc0) === 0x80;
}

export function joinBytes(parts: readonly Uint8Array[]): Uint8Array {
  const joined = new Uint8Array(parts.reduce((total, part) => total + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}

/** Combining marks, and the two half-width characters that normalise to combining marks. */
const LONG_RUN_OF_MARKS = /([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+/gu;

/**
 * Normalising sorts each run of combining marks at quadratic cost. So each run is first cut to 30 marks, the limit in
 * Unicode's stream-safe form.
 */
export function normalize(text: string, form: "NFC" | "NFD" | "NFKC" | "NFKD"): string {
  return BEYOND_ASCII.test(text) ? text.replace(LONG_RUN_OF_MARKS, "$1").normalize(form) : text;
}

/** A person's name as it is compared, so that two names cannot differ only in case or in how a letter is encoded. */
export function nameKey(name: string): string {
  return name.trim().normalize("NFKC").toLowerCase();
}
