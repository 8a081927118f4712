import { once } from "node:events";
import { readdirSync } from "node:fs";
import { get } from "node:http";
import { setImmediate } from "node:timers/promises";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { decodeWithin, TOO_MANY_ENTRIES } from "../../../protocol/cbor-decode.ts";
import { encodeCbor, encodeFrame, TIMING } from "../../../protocol/index.ts";
import { PiAgent } from "../../../server/agent/run/pi-agent.ts";
import { TRANSCRIPTS } from "../../../server/agent/transcripts.ts";
import { parseJson } from "../../../server/gateway/socket/decode.ts";
import { Receiver } from "../../../server/gateway/socket/receiver.ts";
import { SqlStore } from "../../../server/store/sql-store.ts";
import { SqliteFileStore } from "../../../server/store/sqlite/file-store.ts";
import { wireValue } from "../../support/arbitraries.ts";
import { bearer, connectPiClient, openRpc, readRecords } from "../../support/dialects.ts";
import { temporaryDirectory } from "../../support/files.ts";
import { http } from "../../support/http.ts";
import { invite, startSession } from "../../support/pier.ts";
import { greet } from "../../support/raw.ts";
import { gate } from "../../support/services/model.ts";
import { conversation, header, toJsonl } from "../../support/session-files.ts";
import { ask } from "../../support/views.ts";

const MiB = 2 ** 20;
const EMPTY_MAPS = Array(999_000).fill({});

/** `guest` is the server as a viewer of a session with these entries reaches it. */
async function startWithViewer(entries = conversation(2)) {
  const world = await startSession();
  const { session: id } = await world.client.import(toJsonl([header({ cwd: world.host.workspace }), ...entries]));
  const { token } = await world.client.share(id);
  return { ...world, id, guest: { url: world.host.url, token } };
}

/** More than the system's socket buffers take. */
const largeEntries = () => conversation(12, (index) => `${index}`.padEnd(MiB, "."));

function spyOn(object, method) {
  const spy = vi.spyOn(object, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

describe("a request with far too much in it", () => {
  test("is refused for its role first, or else for that field, and the connection stays open", async () => {
    const { host, guest, id } = await startWithViewer();
    const params = { session: id, images: EMPTY_MAPS, text: "é".repeat(MiB) };
    const [viewer, owner] = [await greet(guest), await greet(host)];
    expect((await viewer.request("prompt", params)).error.code).toBe("forbidden");
    expect((await owner.request("prompt", params)).error.message).toBe("Bad prompt: images has too many entries.");
    expect((await viewer.request("setName", { name: "n".repeat(MiB) })).error.code).toBe("invalid_request");
    expect((await viewer.request("list")).result.sessions).toHaveLength(1);
  });

  test("is refused unparsed as JSON", async () => {
    const { host, guest, id } = await startWithViewer();
    const rpc = await openRpc(guest);
    rpc.tell({ type: "prompt", message: "", images: EMPTY_MAPS });
    expect((await rpc.find("response")).error).toContain("more than 5000 array and object entries");
    const body = JSON.stringify({ prompt: "", images: EMPTY_MAPS });
    const answer = await http(`${host.url}/api/sessions/${id}/prompt`, { method: "POST", headers: bearer(host), body });
    expect([answer.status, answer.body.error.message]).toEqual([400, expect.stringContaining("more than 5000")]);

    const text = '[{,\\"'.repeat(5000);
    expect(parseJson(JSON.stringify([text, "\\", text]))).toEqual([text, "\\", text]);
  });

  test("is skipped exactly, whatever it holds", () => {
    const property = fc.property(fc.array(wireValue, { minLength: 1 }), (skipped) => {
      const decoded = decodeWithin(encodeCbor({ skipped, after: "kept" }), { entries: 2, stringBytes: 100 });
      expect(decoded).toEqual({ skipped: TOO_MANY_ENTRIES, after: "kept" });
    });
    fc.assert(property);
  });

  test("cannot make a name long with combining marks", async () => {
    const { host, session } = await startSession();
    const raw = await greet(host);
    await raw.request("setName", { name: `a${"\u0301".repeat(MiB)}` });
    await raw.request("attach", { session: session.id });
    const { presence } = await raw.find(({ type }) => type === "presence");
    expect(presence.people.at(-1).name).toHaveLength(1024);
  });
});

describe("a great many messages at once", () => {
  test("are handled in order, a few in each turn of the event loop, while the socket is paused", async () => {
    const socket = { pause: vi.fn(), resume: vi.fn() };
    const handled = [];
    function* steps(from) {
      for (let index = from; index < from + 500; index++) yield void handled.push(index);
    }
    const receiver = new Receiver(socket);
    for (const from of [0, 500]) receiver.add(steps(from), 0);
    expect([handled.length, socket.pause.mock.calls.length]).toEqual([64, 1]);
    await expect.poll(() => socket.resume.mock.calls.length).toBe(1);
    expect(handled).toEqual([...Array(1000).keys()]);
  });

  test("that are long are handled in a turn each, though they come on different sockets", async () => {
    const handled = [];
    function* steps(name) {
      handled.push(name);
      yield 1e6;
    }
    const socket = { pause: vi.fn(), resume: vi.fn() };
    for (const name of ["a", "b", "c"]) new Receiver(socket).add(steps(name), 1e6);
    const countsSeen = new Set();
    while (handled.length < 3) {
      await setImmediate();
      countsSeen.add(handled.length);
    }
    expect([handled, [...countsSeen].slice(-3)]).toEqual([
      ["a", "b", "c"],
      [1, 2, 3],
    ]);
  });

  test("are all carried out, though the client closes right after them", async () => {
    const { host, client } = await startSession();
    const raw = await greet(host);
    const acks = Array(5000).fill(encodeFrame({ type: "ack", bytes: 0 }));
    const create = encodeFrame({ type: "request", id: 1, command: "create", params: { name: "Last" } });
    raw.socket.send(Buffer.concat([...acks, create]));
    raw.socket.close();
    await expect.poll(async () => (await client.list()).sessions[0].name).toBe("Last");
  });
});

test("one session's guests search one at a time, so the owner does not wait behind them all", async () => {
  const { client, guest } = await startWithViewer();
  const hold = gate();
  const searches = spyOn(SqliteFileStore.prototype, "search").mockImplementationOnce(async () => hold().then(() => []));
  const viewers = await Promise.all([1, 2, 3].map(() => greet(guest)));
  const answers = viewers.map((viewer) => viewer.request("search", { query: "text" }));
  await hold.reached;
  await Promise.all(viewers.map((viewer) => viewer.request("setName", { name: "After the search" })));

  expect((await client.search("text")).hits).toHaveLength(2);
  const ofGuests = searches.mock.calls.map(([query]) => query).filter(({ session }) => session !== undefined);
  expect(ofGuests.map(({ among }) => among).sort()).toEqual(["items", "names"]);
  hold.open();
  expect((await Promise.all(answers)).map(({ result }) => result.hits.length)).toEqual([2, 2, 2]);
});

describe("an export", () => {
  test("that is not read is read no further from the store, and is ended", async () => {
    const { guest, id } = await startWithViewer(largeEntries());
    const { stallMs } = TIMING;
    TIMING.stallMs = 300;
    onTestFinished(() => void Object.assign(TIMING, { stallMs }));
    const { jsonl } = SqlStore.prototype;
    const read = { bytes: 0, ended: Promise.withResolvers() };
    spyOn(SqlStore.prototype, "jsonl").mockImplementation(async function* (session) {
      try {
        for await (const piece of jsonl.call(this, session)) {
          read.bytes += piece.length;
          yield piece;
        }
      } finally {
        read.ended.resolve();
      }
    });

    const [response] = await once(
      get(`${guest.url}/api/sessions/${id}/export`, { headers: bearer(guest) }),
      "response",
    );
    await read.ended.promise;
    expect(read.bytes).toBeLessThan(10 * MiB);
    await expect(once(response.resume(), "end")).rejects.toThrow("aborted");
  });

  test("as HTML is not rendered for a caller who has gone, and leaves no file", async () => {
    const { renderHtml } = TRANSCRIPTS;
    const render = spyOn(TRANSCRIPTS, "renderHtml").mockImplementationOnce(async (jsonl, signal) => {
      await once(signal, "abort");
      return renderHtml(jsonl, signal);
    });
    const { guest, id } = await startWithViewer();
    const temporary = temporaryDirectory();
    vi.stubEnv("TMPDIR", temporary);
    onTestFinished(() => vi.unstubAllEnvs());
    const url = `${guest.url}/api/sessions/${id}/export?format=html`;

    const requests = [1, 2, 3].map(() => get(url, { headers: bearer(guest), agent: false }).on("error", () => {}));
    await expect.poll(() => render.mock.calls.length).toBe(1);
    for (const request of requests) request.destroy();
    expect((await http(url, { headers: bearer(guest) })).body).toContain("<html");
    expect(render.mock.settledResults.map(({ type }) => type)).toEqual(["rejected", "fulfilled"]);
    expect(readdirSync(temporary).filter((name) => name.startsWith("pier-export"))).toEqual([]);
  });
});

describe("pi's dialects", () => {
  test("get_state reads an idle session's entries once for each change, and answers as its agent does", async () => {
    const { host, client, guest, id } = await startWithViewer(conversation(6));
    const session = await client.attach(id);
    await session.rename("Named");
    await ask(session, "Go");
    const awake = await (await openRpc(guest)).ask("get_state");
    await host.restart();

    const { packs } = SqlStore.prototype;
    let reads = 0;
    spyOn(SqlStore.prototype, "packs").mockImplementation(async function* (session) {
      reads++;
      yield* packs.call(this, session);
    });
    const clients = await Promise.all([1, 2, 3].map(() => openRpc(guest)));
    const askAll = () => Promise.all(clients.map((rpc) => rpc.ask("get_state")));
    expect([...(await askAll()), ...(await askAll())]).toEqual(Array(6).fill(awake));
    expect(reads).toBe(1);
  });

  test("a guest's long answer waits while another guest's is unread, and the owner's does not", async () => {
    const { host, guest, id } = await startWithViewer(largeEntries());
    const [first, second, owner] = [await openRpc(guest), await openRpc(guest), await openRpc(host, `?session=${id}`)];
    // The owner's connection loads the agent.
    await owner.ask("get_state");
    const answers = spyOn(PiAgent.prototype, "inquire");
    first.socket.pause();
    const unread = first.ask("get_entries");
    await expect.poll(() => answers.mock.settledResults[0]?.type).toBe("fulfilled");
    const waiting = second.ask("get_entries");

    const { entries } = await owner.ask("get_entries");
    expect([entries.slice(0, 12), answers.mock.calls.length]).toEqual([largeEntries(), 2]);
    first.socket.resume();
    expect([(await unread).entries.length, (await waiting).entries.length]).toEqual([entries.length, entries.length]);
  });

  test("attaching with version 1 fetches little more than its transcript holds", async () => {
    const { guest, id } = await startWithViewer(largeEntries());
    const chunks = spyOn(SqlStore.prototype, "chunk");
    const { client } = await connectPiClient(guest);
    const { snapshot } = await client.attachSession(id);
    expect(snapshot.transcript.map((item) => item.id)).toEqual(["e9", "e10", "e11"]);
    expect(new Set(chunks.mock.calls.map(([, value]) => value)).size).toBeLessThan(7);
  });
});

test("a guest is not told which session a fork came from", async () => {
  const { host, client, session } = await startSession();
  const fork = await client.fork(session.id);
  const { token, client: guest } = await invite({ client, session: fork }, "driver");
  await ask(fork, "anchor");
  const originsFor = async (one) => [
    (await one.list()).sessions[0].forkOf,
    (await one.search("anchor")).hits[0].session.forkOf,
  ];
  expect([await originsFor(client), await originsFor(guest)]).toEqual([
    Array(2).fill(session.id),
    [undefined, undefined],
  ]);
  const headerIn = async (path, token, init) => {
    const headers = { ...bearer({ token }), accept: "application/x-ndjson" };
    return readRecords(await fetch(`${host.url}/api/sessions/${fork.id}/${path}`, { headers, ...init })).find(
      "session",
    );
  };
  expect((await headerIn("events", host.token)).parentSession).toBe(session.id);
  expect(await headerIn("events", token)).not.toHaveProperty("parentSession");
  const prompt = { method: "POST", body: JSON.stringify({ prompt: "Go" }) };
  expect(await headerIn("prompt", token, prompt)).not.toHaveProperty("parentSession");
});
