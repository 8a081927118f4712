/** Recognises a client of pi's protocol version 1 that has connected to /ws, and tells it where to go. */

export const WRONG_ENDPOINT = {
  type: "hello_error",
  error: { code: "version", message: "This endpoint speaks Pier's protocol. For pi's version 1, use /ws/pi-v1." },
};

/** Pier's own `hello` has a `protocol` field, and pi's does not. */
export function isPiHello(message: unknown): boolean {
  const { type, version, protocol } = (message ?? {}) as Record<string, unknown>;
  return type === "hello" && typeof version === "number" && protocol === undefined;
}
