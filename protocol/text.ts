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

/** The longest start of `text` that fits. Costs no more for a longer text. */
export function firstBytes(text: string, limit: number): string {
  if (text.length * 3 <= limit) return text.toWellFormed();
  const room = new Uint8Array(limit);
  const { read } = encoder.encodeInto(text, room);
  return text.slice(0, read).toWellFormed();
}

/** The longest end of `text` that fits. Costs no more for a longer text. */
export function lastBytes(text: string, limit: number): string {
  // One code unit more than can fit, so that a pair cut by the slice is dropped below.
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
