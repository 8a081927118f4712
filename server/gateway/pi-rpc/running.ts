/** The commands of pi's RPC that start and stop work. */

import Type from "typebox";
import { PierError } from "../../../protocol/errors.ts";
import { STILL_QUEUED } from "../../../protocol/outcome.ts";
import type { PromptMode } from "../../../protocol/snapshot.ts";
import { assertCanIn, inSession } from "../../access/can.ts";
import { call } from "../../commands/dispatch.ts";
import { TABLE } from "../../commands/table/index.ts";
import type { Disposition } from "../../common/port/from-agent.ts";
import type { SessionEvent } from "../../common/session-events.ts";
import type { Matcher } from "../event-subscription.ts";
import { JsonImages, toImages } from "../images.ts";
import { action, command, type Data, type Later, type Link, type RpcCommand } from "./link.ts";

const PROMPT = { message: Type.String(), images: Type.Optional(JsonImages) };

const NEVER_RAN = JSON.stringify({ output: "", cancelled: true, truncated: false });

type Prompt = { message: string; images?: Parameters<typeof toImages>[0] };

export const RUNNING: Record<string, RpcCommand> = {
  prompt: command({ ...PROMPT, streamingBehavior: Type.Optional(Type.Enum(["steer", "followUp"])) }, (link, fields) =>
    submit(link, fields.streamingBehavior ?? "prompt", fields, "started"),
  ),
  steer: command(PROMPT, (link, fields) => submit(link, "steer", fields, "queued")),
  follow_up: command(PROMPT, (link, fields) => submit(link, "followUp", fields, "queued")),
  abort: action({}, abort),
  abort_retry: action({}, (link, _, session) => call(link, "abortRetry", { session })),
  clear_queue: command({}, clearQueue),
  compact: command({ customInstructions: Type.Optional(Type.String()) }, async (link, fields, session) => {
    await abort(link);
    return link.subscription.during(async () => {
      const { id } = await call(link, "compact", { session, instructions: fields.customInstructions });
      return { later: link.subscription.until(compactionBy(id)) };
    });
  }),
  bash: command(
    { command: Type.String(), excludeFromContext: Type.Optional(Type.Boolean()) },
    async (link, fields, session) => {
      const { subscription, lastShell, shellIds } = link;
      const { shellAborts } = link;
      const begin = async (): Promise<Later> => {
        if (link.shellAborts !== shellAborts) return { later: Promise.resolve(NEVER_RAN) };
        const { id } = await call(link, "shell", {
          session,
          command: fields.command,
          exclude: fields.excludeFromContext,
        });
        shellIds.set(id, fields.id);
        return { later: subscription.until(resultOfShell(id)).finally(() => shellIds.delete(id)) };
      };
      const begun = lastShell
        ? lastShell.then(() => subscription.during(begin))
        : Promise.resolve(await subscription.during(begin));
      const later = begun.then((shell) => shell.later);
      const over = Promise.allSettled([later]).then(() => {
        if (link.lastShell === over) link.lastShell = undefined;
      });
      link.lastShell = over;
      return { later };
    },
  ),
  abort_bash: action({}, async (link, _, session) => {
    await assertCanIn(link.principal, TABLE.abortShell, session);
    link.shellAborts++;
    const { live } = (await call(link, "read", { session })).snapshot;
    for (const { id, kind } of live) if (kind === "shell") await call(link, "abortShell", { session, id });
  }),
};

/** @param started The disposition that pi's command would report, for a prompt that starts a run in Pier. */
async function submit(link: Link, mode: PromptMode, { message, images }: Prompt, started: Disposition): Promise<Later> {
  const { subscription } = link;
  const { session } = subscription;
  await assertCanIn(link.principal, TABLE[mode], session);
  const answer = async (id: string, judging: Promise<Verdict>): Promise<Data> => {
    const { disposition, movedTo } = await judging;
    if (movedTo && (await inSession(link.principal, session)).only === undefined) await link.moveTo(movedTo);
    if (disposition) return JSON.stringify({ disposition: disposition === "started" ? started : disposition });

    // pi does not keep a prompt that it has refused, and the caller may send it again. So take it off the queue.
    const outcome = await call(link, "outcome", { session, prompt: id });
    await call(link, "removeQueued", { session, id }).catch(() => {});
    throw new PierError("run_failed", outcome?.failure?.replace(STILL_QUEUED, "") ?? "The prompt was not run.");
  };
  return subscription.during(async () => {
    const { id } = await call(link, mode, { session, text: message, images: toImages(images) });
    return { later: answer(id, subscription.until(verdictOn(id))) };
  });
}

interface Verdict {
  /** Absent if the agent never accepted the prompt. */
  disposition?: Disposition;
  /** The session that an extension's command has made. */
  movedTo?: string | undefined;
}

function verdictOn(prompt: string): Matcher<Verdict> {
  let starts: boolean | undefined;
  let movedTo: string | undefined;
  return (event) => {
    if (event.type === "queued" && event.prompt === prompt) starts = event.starts;
    if (event.type === "moved" && starts) movedTo = event.to;
    if (event.type === "queue" && starts === false) return { disposition: "queued" };
    if (event.type === "taken" && event.prompt === prompt) return { disposition: event.disposition, movedTo };
    return event.type === "runEnded" && event.prompts.includes(prompt) ? {} : undefined;
  };
}

/** Resolves after the run's last record. */
async function abort(link: Link): Promise<void> {
  const { subscription } = link;
  const { session } = subscription;
  await assertCanIn(link.principal, TABLE.abort, session);
  const { run, ended } = await subscription.during(async () => {
    const { run } = (await call(link, "read", { session })).snapshot;
    return { run, ended: run && subscription.until((event) => isEndOf(run, event) || undefined) };
  });
  if (run) await Promise.all([call(link, "abort", { session, run }), ended]);
}

async function clearQueue(link: Link, _: object, session: string): Promise<Data> {
  await assertCanIn(link.principal, TABLE.removeQueued, session);
  const cleared = { steering: [] as string[], followUp: [] as string[] };
  for (const { id, mode } of (await call(link, "read", { session })).snapshot.queue) {
    try {
      const { text } = await call(link, "readQueued", { session, id });
      await call(link, "removeQueued", { session, id });
      cleared[mode === "steer" ? "steering" : "followUp"].push(text);
    } catch (error) {
      const taken = error instanceof PierError && (error.code === "busy" || error.code === "not_found");
      if (!taken) throw error;
    }
  }
  return JSON.stringify(cleared);
}

function compactionBy(run: string): Matcher<Data> {
  let end: { result?: object; errorMessage?: string } = {};
  return (event) => {
    if (event.type === "record" && event.kind === "compaction_end") end = JSON.parse(event.json);
    if (!isEndOf(run, event)) return undefined;
    if (end.result) return JSON.stringify(end.result);
    throw new PierError("run_failed", end.errorMessage?.replace(/^Compaction failed: /, "") ?? "Compaction cancelled");
  };
}

function resultOfShell(id: string): Matcher<Data> {
  return (event) => {
    if (event.type === "abandoned") throw new PierError("run_failed", "The outcome of the command is unknown.");
    return event.type === "shellEnded" && event.id === id ? event.json : undefined;
  };
}

function isEndOf(run: string, event: SessionEvent): boolean {
  return event.type === "runEnded" && event.run === run;
}
