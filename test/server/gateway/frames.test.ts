import { expect, test } from "vitest";
import { CLOSE_CODES, encodeFrame, HELLO, LIMITS, tokenToSubprotocol } from "../../../protocol/index.ts";
import { startServer } from "../../support/pier.ts";
import { greet, openSocket } from "../../support/raw.ts";

const hex = (text) => Buffer.from(text, "hex");
const list = (id) => encodeFrame({ type: "request", id, command: "list" });

test.each([
  ["bytes that are not CBOR", greet, hex("00000001ff"), "malformed_frame"],
  ["a CBOR tag", greet, hex("00000002c101"), "malformed_frame"],
  ["an empty frame", greet, hex("00000000"), "malformed_frame"],
  ["a value that is not a message", greet, encodeFrame({ type: "dance" }), "malformed_frame"],
  ["a text message", greet, '{"type":"ping"}', "malformed_frame"],
  ["a declared length of 4 GB", greet, hex("ffffffff"), "frame_too_large"],
  ["a long first frame", openSocket, encodeFrame("x".repeat(LIMITS.helloBytes)), "frame_too_large"],
  ["a request before hello", openSocket, list(1), "out_of_order"],
  ["a second hello", greet, encodeFrame(HELLO), "out_of_order"],
  ["a request id that is in use", greet, Buffer.concat([list(1), list(1)]), "out_of_order"],
  ["another version", openSocket, encodeFrame({ ...HELLO, version: 2 }), "unsupported_version"],
])("%s gets a named error and closes that connection alone", async (_, open, bytes, code) => {
  const host = await startServer();
  const bystander = await greet(host);
  const raw = await open(host);
  raw.socket.send(bytes);

  expect(await raw.closed).toBe(CLOSE_CODES[code]);
  expect(raw.messages.at(-1)).toEqual({ type: "error", code, message: expect.stringMatching(/\w+ \w+/) });
  expect((await bystander.request("list")).result).toEqual({ sessions: [], next: null });
});

test("frames may be split and joined anywhere", async () => {
  const raw = await openSocket(await startServer());
  const stream = Buffer.concat([encodeFrame(HELLO), list(1), list(2), list(3)]);
  for (const byte of stream.subarray(0, 50)) raw.socket.send(Buffer.of(byte));
  raw.socket.send(stream.subarray(50));

  await raw.find((message) => message.id === 3);
  expect(raw.messages.map((message) => message.id ?? message.type)).toEqual(["hello", 1, 2, 3]);
});

test("the token offered as a subprotocol is not echoed", async () => {
  const { url, token } = await startServer();
  const socket = new WebSocket(`${url}/ws`, [tokenToSubprotocol(token), "pier"]);
  await new Promise((resolve) => socket.addEventListener("open", resolve));
  expect(socket.protocol).toBe("pier");
  socket.close();
});

test("a server that stops asks its clients to come back", async () => {
  const host = await startServer();
  const raw = await greet(host);
  await host.stop();
  expect(await raw.closed).toBe(CLOSE_CODES.shutting_down);
});
