/** The work that the server has pi do without a loaded agent. */

import type { Trust } from "../../../protocol/snapshot.ts";
import { type Facts, factsOf, type NewSession } from "../../common/entries.ts";
import { KeyedQueue } from "../../common/keyed-queue.ts";
import type { Pack } from "../../common/packs/pack.ts";
import type { Inquiry } from "../../common/port/pi-rpc.ts";
import { readAhead } from "../../common/port/read-ahead.ts";
import type { Addition, ForkDraft, ForkPoint, Merged, Opening } from "../../common/port/to-agent.ts";
import { projectOf } from "../../common/sandbox.ts";
import type { SessionState, StoredSession } from "../../common/state.ts";
import type { Deps, StoredView } from "../deps.ts";
import { Job } from "./job.ts";
import type { Streams } from "./streams.ts";

/** One of pi's session files, which has been read to its end and checked. */
export interface SessionFile {
  session: NewSession;
  warnings: string[];
  /** Works out what the file adds to a stored session. */
  beyond(known: { id: string; facts: Facts }, signal: AbortSignal): Promise<Addition>;
  /** Describes the file as a new session. The packs are made as they are read. */
  whole(): Promise<Merged & { packs: AsyncIterable<Pack[]> }>;
}

/**
 * Caches the message count, which is all that `get_state` needs from the entries. The key is the state object, which
 * every write replaces, so a cached count is never out of date.
 */
const messageCounts = new WeakMap<SessionState, number>();
const counting = new KeyedQueue();

export function draftFork(
  deps: Deps,
  source: StoredSession,
  point: ForkPoint,
  name: string | null,
): Promise<ForkDraft> {
  const { id, cwd, header, createdAt, state } = source;
  return Job.run(deps, (job) => {
    const entries = job.streams.offerEntries(deps.store, id);
    const stored = { session: { id, cwd, header, createdAt }, facts: factsOf(state), entries };
    return job.streams.withEntries((output) => job.request("fork", { ...stored, point, name, output }));
  });
}

/** @param repair Saves what can be read of a damaged file, which is otherwise refused. */
export function withSessionFile<Value>(
  deps: Deps,
  { bytes, repair }: { bytes: AsyncIterable<Uint8Array>; repair: boolean },
  use: (file: SessionFile) => Promise<Value>,
): Promise<Value> {
  return Job.run(deps, async (job) => {
    const { streams } = job;
    const { session, warnings } = await job.request("readFile", { bytes: streams.offerBytes(bytes), repair });
    const beyond: SessionFile["beyond"] = (known, signal) => {
      const stored = { facts: factsOf(known.facts), entries: streams.offerEntries(deps.store, known.id) };
      return job.endingOn(signal, () => streams.withEntries((output) => job.request("merge", { ...stored, output })));
    };
    const whole: SessionFile["whole"] = async () => ({
      ...(await job.request("startPacking", {})),
      packs: readAhead(() => job.request("nextPacks", {})),
    });
    return use({ session, warnings, beyond, whole });
  });
}

/** Resolves with pi's answer, as pieces of JSON. */
export function inquireIdle(deps: Deps, stored: StoredView, inquiry: Inquiry): Promise<string[]> {
  // A session's `get_state` queries run one at a time, so that each can reuse the count that the previous one cached.
  if (inquiry.type === "get_state") return counting.run(stored.session.id, () => askIdle(deps, stored, inquiry));
  return askIdle(deps, stored, inquiry);
}

function askIdle(deps: Deps, stored: StoredView, inquiry: Inquiry): Promise<string[]> {
  const { state } = stored;
  return Job.run(deps, async (job) => {
    // The job reads the directory's settings, and runs outside any sandbox.
    const session = { ...stored.session, cwd: projectOf(stored.session.cwd, state.sandbox) };
    const params = {
      ...describeStored(deps, stored, job.streams),
      session,
      inquiry,
      messageCount: messageCounts.get(state),
    };
    const { result, parts } = await job.streams.withText((answer) => job.request("inquireIdle", { ...params, answer }));
    if (result.messageCount !== undefined) messageCounts.set(state, result.messageCount);
    return parts;
  });
}

export function trustOf(deps: Deps, cwd: string, trusted: boolean | null): Promise<Trust | null> {
  return Job.run(deps, (job) => job.request("trust", { cwd, trusted }));
}

export function isTrusted(deps: Deps, cwd: string, trusted: boolean | null): Promise<boolean> {
  return Job.run(deps, (job) => job.request("isTrusted", { cwd, trusted }));
}

export function rememberTrust(deps: Deps, cwd: string, trusted: boolean, signal: AbortSignal): Promise<void> {
  return Job.run(deps, (job) => job.endingOn(signal, () => job.request("rememberTrust", { cwd, trusted })));
}

/** What pi needs in order to bring a stored session into memory. */
export function describeStored(
  { store }: Deps,
  { session, state }: StoredView,
  streams: Streams,
): Omit<Opening, "chat" | "policy"> {
  const entries = streams.offerEntries(store, session.id);
  return { session, facts: factsOf(state), trusted: state.trusted, tuning: state.tuning, entries };
}
