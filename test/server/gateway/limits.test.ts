import { describe, expect, onTestFinished, test, vi } from "vitest";
import { encodeFrame, FLOW, FrameReader, HELLO, LIMITS, TIMING } from "../../../protocol/index.ts";
import { Principal } from "../../../server/access/principal.ts";
import { localRouting } from "../../../server/commands/caller.ts";
import { Connection } from "../../../server/gateway/socket/connection.ts";
import { SqlStore } from "../../../server/store/sql-store.ts";
import { ManualClock } from "../../support/clock.ts";
import { startServer, startSession } from "../../support/pier.ts";
import { greet } from "../../support/raw.ts";
import { gate } from "../../support/services/model.ts";

const repeat = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** Keeps every session from loading until the test ends, so that requests stay under way. */
function holdLoading() {
  const hold = gate();
  const spy = vi.spyOn(SqlStore.prototype, "read").mockImplementation(hold);
  onTestFinished(() => {
    hold.open();
    spy.mockRestore();
  });
}

describe("each limit has a named refusal", () => {
  test("connections", async () => {
    const host = await startServer({ maxConnections: 2 });
    const [first] = await repeat(2, () => greet(host));
    await expect(host.connect({ connectTimeoutMs: 1000 })).rejects.toMatchObject({ code: "too_many_connections" });
    first.socket.close();
    expect((await host.connect()).status).toBe("live");
  });

  test("attachments", async () => {
    const raw = await greet(await startServer());
    holdLoading();
    void repeat(LIMITS.attachments, (index) => raw.request("attach", { session: `s${index}` }));
    expect((await raw.request("attach", { session: "more" })).error.code).toBe("too_many_attachments");
  });

  test.each([
    ["requests in flight", LIMITS.requestsInFlight, "x"],
    ["bytes in flight", 7, "x".repeat(LIMITS.bytesInFlight / 8)],
  ])("%s", async (_, fitting, text) => {
    const raw = await greet(await startServer());
    holdLoading();
    void repeat(fitting, () => raw.request("prompt", { session: "s", text }));
    const refusal = await raw.request("prompt", { session: "s", text });
    expect(refusal.error.code).toBe("too_many_requests");
    expect(raw.messages.slice(1)).toEqual([refusal]);
  });

  test("the queue", async () => {
    const { model, session } = await startSession();
    const hold = gate();
    model.reply(hold);
    await session.prompt("Go");
    await hold.reached;
    await repeat(LIMITS.queueLength, (index) => session.followUp(`${index}`));
    await expect(session.followUp("more")).rejects.toMatchObject({ code: "queue_full" });
  });

  test("the request rate", async () => {
    const { clock, request, messages } = connection();
    const lastError = async () => {
      await request("detach", { session: "s" });
      return messages.at(-1).error?.code;
    };
    for (let count = 0; count < LIMITS.requestBurst; count++) expect(await lastError()).toBeUndefined();
    expect(await lastError()).toBe("rate_limited");
    clock.advance(1000 / LIMITS.requestsPerSecond);
    expect([await lastError(), await lastError()]).toEqual([undefined, "rate_limited"]);
  });
});

/** A connection on a clock and a socket that the test controls. */
function connection({ greeting = true } = {}) {
  const clock = new ManualClock();
  const reader = new FrameReader();
  const messages = [];
  const socket = {
    bufferedAmount: 0,
    send: (bytes) => messages.push(...reader.read(bytes)),
    ping: vi.fn(),
    pause: vi.fn(),
    resume: vi.fn(),
    close: vi.fn(),
    terminate: vi.fn(),
  };
  const store = { chunk: async () => new Uint8Array(LIMITS.chunkBytes) };
  const sessions = {
    feeds: { unwatch() {} },
    dialogChunk: async () => undefined,
  };
  const server = new Connection({ sessions, store, clock, routing: localRouting(sessions) }, new Principal(), socket);
  const send = (message) => server.receive(encodeFrame(message));
  let id = 0;
  const request = async (command, params) => {
    send({ type: "request", id: id++, command, params });
    await new Promise(setImmediate);
  };
  const pass = async (ms, eachBeat) => {
    for (let passed = 0; passed < ms; passed += TIMING.heartbeatMs) {
      eachBeat();
      await new Promise(setImmediate);
      clock.advance(TIMING.heartbeatMs);
    }
  };
  if (greeting) send(HELLO);
  return { clock, socket, messages, server, send, request, pass };
}

describe("P5: dead and stalled clients", () => {
  test("one that never says hello is closed", () => {
    const { clock, socket } = connection({ greeting: false });
    clock.advance(TIMING.helloMs);
    expect(socket.close).toHaveBeenCalledWith(4001, "timeout");
  });

  test("a silent one gets heartbeats and pings, and is ended only if it answers neither", async () => {
    const { socket, messages, server, pass } = connection();
    await pass(
      10 * TIMING.clientSilenceMs,
      () => socket.ping.mock.calls.splice(0).length > 0 && server.heartbeat.heard(),
    );
    expect(socket.terminate).not.toHaveBeenCalled();
    expect(messages.filter(({ type }) => type === "heartbeat")).toHaveLength(90);

    await pass(TIMING.clientSilenceMs + TIMING.heartbeatMs, () => {});
    expect(socket.terminate).toHaveBeenCalledOnce();
  });

  test("long answers wait for room; a slow reader is kept, and one that stays stalled is ended", async () => {
    const { socket, messages, send, request, pass } = connection();
    let bytes = 0;
    send({ type: "ack", bytes });
    for (let count = 0; count < 20; count++) await request("fetch", { session: "s", value: "v" });
    expect((messages.length - 1) * LIMITS.chunkBytes).toBeLessThanOrEqual(FLOW.highWaterBytes + 2 * LIMITS.chunkBytes);

    await pass(5 * TIMING.stallMs, () => send({ type: "ack", bytes: ++bytes }));
    expect(socket.terminate).not.toHaveBeenCalled();
    await pass(TIMING.stallMs, () => send({ type: "ping" }));
    expect(socket.terminate).toHaveBeenCalledOnce();
  });
});
