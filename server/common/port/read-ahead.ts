import { nextTurn } from "../clock.ts";

/**
 * Yields what `read` gives, until it gives null. Each part is asked for before the one before it is used, so that the two
 * ends of a port work at the same time.
 */
export async function* readAhead<Part>(read: () => Promise<Part | null>): AsyncGenerator<Part> {
  for (let part = await read(); part !== null; ) {
    const next = read();
    // A failure is thrown below, unless the reader stops first.
    next.catch(() => {});
    // Let the request be sent before the caller starts to work on this part.
    await nextTurn();
    yield part;
    part = await next;
  }
}
