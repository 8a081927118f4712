import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/**
 * Lets an extension call into the test, whichever process it is in.
 * Resolves with the source of a function that passes its argument to `handler`, and waits for it.
 */
export async function callback(handler) {
  const server = createServer(async (request, response) => {
    await handler((await json(request)).value);
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return `(async (value) => void (await fetch("${url}", { method: "POST", body: JSON.stringify({ value }) })))`;
}
