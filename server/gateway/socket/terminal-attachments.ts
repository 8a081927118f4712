/**
 * The terminals that one connection is watching.
 *
 * For each, a loop reads the next output and sends it, but only while the client keeps up. So nothing is queued for a slow
 * client: its next read finds the output gone, and gets a snapshot. The reads are ordinary commands, so in a cluster they
 * find the terminal's node as any command does.
 */

import { setTimeout as delay } from "node:timers/promises";
import type { Params } from "../../../protocol/commands.ts";
import { PierError } from "../../../protocol/errors.ts";
import { encodeFrame } from "../../../protocol/frames.ts";
import { LIMITS, TIMING } from "../../../protocol/limits.ts";
import type { ServerMessage } from "../../../protocol/messages.ts";
import type { Caller, TerminalWatcher } from "../../commands/caller.ts";
import { call, type Output } from "../../commands/dispatch.ts";
import { forClient } from "../../common/errors.ts";
import { KeyedQueue } from "../../common/keyed-queue.ts";
import type { Recipient } from "../../session/index.ts";

/** Output is sent at once until it comes in bursts of more than this many frames or characters. */
const BURST = { frames: 20, length: 16 * 1024 };
/** After such a burst, output is gathered for this long. Nobody sees more than about 30 screens a second. */
const GATHER_MS = 30;
/** A program that prints so fast that only snapshots keep up gets this long between them. */
const SNAPSHOT_MS = 100;
const RETRY_MS = 1000;

type Target = Params<"attachTerminal">;

export class TerminalAttachments implements TerminalWatcher {
  /** The loop for each terminal. A loop ends when it is no longer the one in here. */
  private readonly loops = new Map<string, symbol>();
  /** Keeps the keys for each terminal in order on their way to another node. */
  private readonly inputs = new KeyedQueue();
  /** For each terminal, the last keys in that queue, until their turn comes. */
  private readonly waiting = new Map<string, { keys: { data: string }; typed: Promise<void> }>();

  constructor(
    private readonly caller: () => Caller,
    private readonly recipient: Recipient,
  ) {}

  attach(target: Target): void {
    const key = keyOf(target);
    if (!this.loops.has(key) && this.loops.size >= LIMITS.terminalAttachments) {
      const limit = `One connection can attach ${LIMITS.terminalAttachments} terminals`;
      throw new PierError("too_many_attachments", `${limit}. Detach some, or open another connection.`);
    }
    const loop = Symbol();
    this.loops.set(key, loop);
    void this.relay(target, () => this.loops.get(key) === loop);
  }

  detach(target: Target): void {
    this.loops.delete(keyOf(target));
  }

  /** Keys that wait for their turn go together. One trip to another node for each would make the last ones too late. */
  async input({ time, ...keys }: Params<"terminalInput">): Promise<void> {
    assertFresh(time);
    const key = keyOf(keys);
    const waiting = this.waiting.get(key);
    if (waiting && waiting.keys.data.length + keys.data.length <= LIMITS.terminalInputLength) {
      waiting.keys.data += keys.data;
      return waiting.typed;
    }
    const batch = { keys, typed: Promise.resolve() };
    this.waiting.set(key, batch);
    batch.typed = this.inputs.run(key, async () => {
      if (this.waiting.get(key) === batch) this.waiting.delete(key);
      assertFresh(time);
      await call(this.caller(), "writeTerminal", keys);
    });
    return batch.typed;
  }

  clear(): void {
    this.loops.clear();
  }

  private async relay(target: Target, wanted: () => boolean): Promise<void> {
    let after: number | undefined;
    let burst = { since: 0, frames: 0, length: 0 };
    while (true) {
      await new Promise<void>((resolve) => this.recipient.whenDrained(resolve));
      if (!wanted()) return;
      const reading = await this.read(target, after);
      if (!wanted()) return;
      if (!reading) continue;
      if (reading.ended) {
        this.detach(target);
        return this.send({ type: "terminalEnded", ...target, exitCode: reading.exitCode });
      }

      const { position, data, size } = reading;
      const time = performance.now();
      // A long snapshot arrives late, so a short message goes first for the client to set its clock by.
      if (after === undefined) this.send({ type: "terminal", ...target, time, data: "" });
      this.send({ type: "terminal", ...target, time, data, ...(size && { size }) });
      if (time - burst.since > GATHER_MS) burst = { since: time, frames: 0, length: 0 };
      burst.frames++;
      burst.length += data.length;
      if (burst.frames > BURST.frames || burst.length > BURST.length) await delay(GATHER_MS);
      if (size && after !== undefined && position - after > 1) await delay(SNAPSHOT_MS);
      after = position;
    }
  }

  /** Resolves with undefined after a failure that may pass, such as an outage in a cluster. */
  private async read(target: Target, after: number | undefined): Promise<Output<"readTerminal"> | undefined> {
    const caller = this.caller();
    try {
      return await call(caller, "readTerminal", after === undefined ? target : { ...target, after });
    } catch (error) {
      if (forClient(error, caller.services.log).code !== "unavailable") return { ended: true, exitCode: null };
      await delay(RETRY_MS, undefined, { ref: false });
      return undefined;
    }
  }

  private send(message: ServerMessage): void {
    this.recipient.send(encodeFrame(message));
  }
}

function keyOf({ session, terminal }: Target): string {
  return JSON.stringify([session, terminal]);
}

function assertFresh(time: number): void {
  if (performance.now() - time <= TIMING.staleKeyMs) return;
  throw new PierError("unavailable", "The keys took too long to arrive, so they were not typed.");
}
