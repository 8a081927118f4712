/** Checks a task's `outputSchema`, and answers against it, away from the server's thread. */

import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { inPackage } from "../../../local/package.ts";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { byteLength, firstBytes } from "../../../protocol/text.ts";
import { KeyedQueue } from "../keyed-queue.ts";
import type { Check, Verdict } from "./worker.ts";

const WORKER = inPackage("dist/server/common/output-schema/worker.js");
const HEAP_MIB = 256;
/** As much as a main thread has. A schema that refers to itself is found by filling it, which must fit in the time limit. */
const STACK_MIB = 1;
/** The thread is started when it is needed, and ended after this long without work. */
const IDLE_MS = 30_000;
/** A reason quotes names from the schema and the answer, which can be long. */
const REASON_BYTES = 1500;

const turns = new KeyedQueue();
let worker: Worker | undefined;
let idleTimer: NodeJS.Timeout | undefined;

/** Throws unless answers can be checked against `schema`. */
export async function assertUsableSchema(schema: unknown): Promise<void> {
  const json = JSON.stringify(schema);
  if (byteLength(json) > LIMITS.outputSchemaBytes) {
    throw new PierError("too_large", `An outputSchema can have ${LIMITS.outputSchemaBytes} bytes.`);
  }
  const verdict = await onThread({ schema: json });
  if (verdict.type !== "fits") throw new PierError("invalid_request", `Bad outputSchema: ${verdict.reason}.`);
}

/** Never rejects. */
export async function checkAnswer(schema: string, answer: string): Promise<Verdict> {
  if (byteLength(answer) > LIMITS.outputBytes) {
    return { type: "wrong", reason: `it is longer than ${LIMITS.outputBytes} bytes` };
  }
  return onThread({ schema, answer }).catch((error: unknown) => ({ type: "unchecked", reason: messageOf(error) }));
}

function onThread(check: Check): Promise<Verdict> {
  return turns.run("checks", async () => {
    clearTimeout(idleTimer);
    worker ??= new Worker(WORKER, {
      execArgv: ["--no-warnings"],
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MIB, stackSizeMb: STACK_MIB },
    });
    worker.ref();
    worker.postMessage(check);
    try {
      const [verdict] = (await once(worker, "message")) as [Verdict];
      // An idle thread must not keep the process alive.
      worker.unref();
      idleTimer = setTimeout(stopThread, IDLE_MS).unref();
      return verdict.type === "fits" ? verdict : { ...verdict, reason: firstBytes(verdict.reason, REASON_BYTES) };
    } catch (error) {
      stopThread();
      throw error;
    }
  });
}

function stopThread(): void {
  void worker?.terminate();
  worker = undefined;
}
