/** What long sessions cost to keep, to fork and to delete. */

import { randomBytes } from "node:crypto";
import { globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { assistant, conversation, header, toJsonl, user } from "../support/session-files.ts";
import { timed } from "./measuring.ts";
import { ROOT } from "./subjects.ts";

const MB = 1e6;
const MESSAGE_LENGTH = 2000;
const IMAGE_BYTES = 225_000;

/** Messages cut from Pier's own source, which index and compress as real code does. */
function codeEntries(bytes) {
  const files = globSync("{client,server}/**/*.ts", { cwd: ROOT }).sort();
  const source = files.map((file) => readFileSync(join(ROOT, file), "utf8")).join("");
  const textOf = (index) => {
    const start = (index * MESSAGE_LENGTH) % (source.length - MESSAGE_LENGTH);
    return source.slice(start, start + MESSAGE_LENGTH).toWellFormed();
  };
  const entryBytes = toJsonl(conversation(100, textOf)).length / 100;
  return conversation(Math.round(bytes / entryBytes), textOf);
}

function imageEntries(count) {
  return Array.from({ length: count }, (_, index) => {
    const image = { type: "image", mimeType: "image/png", data: randomBytes(IMAGE_BYTES).toString("base64") };
    return [user(`u${index}`, index ? `a${index - 1}` : null, [image]), assistant(`a${index}`, `u${index}`)];
  }).flat();
}

export async function storage(model, start) {
  const sizeAgainstJsonl = async (entries) => {
    const server = await start(model);
    const file = toJsonl([header({ cwd: server.box.cwd }), ...entries]);
    await (await server.connect()).import(file);
    // An orderly stop empties the write-ahead log.
    await server.stop("SIGINT");
    return statSync(join(server.box.home, ".pier/pier.db")).size / Buffer.byteLength(file);
  };
  const [code, images] = [await sizeAgainstJsonl(codeEntries(30 * MB)), await sizeAgainstJsonl(imageEntries(100))];

  const server = await start(model);
  const client = await server.connect();
  const add = (id, bytes) => client.import(toJsonl([header({ id, cwd: server.box.cwd }), ...codeEntries(bytes)]));
  await add("large", 30 * MB);
  await add("small", 3 * MB);
  const cpuBefore = server.cpuMs();
  const fork = await client.fork("large");
  const forkMs = server.cpuMs() - cpuBefore;
  // The source stays, so that neither deletion leaves a database small enough to be rewritten at once.
  const [smallMs, largeMs] = [await timed(() => client.delete("small")), await timed(() => client.delete(fork.id))];
  return {
    "The database against JSONL, for code": code,
    "The database against JSONL, for images": images,
    "Forking 30 MB, s of CPU": forkMs / 1000,
    "Deleting 30 MB, s": largeMs / 1000,
    "Deleting 30 MB against 3 MB": largeMs / smallMs,
  };
}
