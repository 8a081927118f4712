/** The jobs that load the user's extensions, since extensions can provide models. */

import { PierError } from "../../../protocol/errors.ts";
import type { ExtensionError } from "../../../protocol/snapshot.ts";
import type { ModelRelay } from "../../common/port/model-relay.ts";
import { AgentFailure } from "../../common/port/port.ts";
import type { Project } from "../../common/port/project.ts";
import type { AvailableModel, Draft, DraftOptions } from "../../common/port/to-agent.ts";
import type { Deps } from "../deps.ts";
import { Job } from "./job.ts";

/** A first load of several packages takes some seconds. One that takes this long is taken to hang. */
export const LOADING = { limitMs: 20_000 };

/** @param project If absent, only the global extensions and settings count. */
export function listModels(deps: Deps, project?: Project): Promise<AvailableModel[]> {
  return withModels(deps, project, (job) => job.request("models", { project }));
}

export function draftSession(deps: Deps, options: DraftOptions): Promise<Draft> {
  return withModels(deps, { cwd: options.cwd, trusted: null }, (job) =>
    job.streams.withEntries((output) => job.request("draft", { options, output })),
  );
}

/** Loads the extensions to see which fail. If one ends or hangs the whole process, that is given as the one error. */
export function findExtensionErrors(deps: Deps, project: Project): Promise<ExtensionError[]> {
  const load = (job: Job): Promise<ExtensionError[]> =>
    withinLimit(deps, job, () => job.request("extensionErrors", { project }));
  return Job.run(deps, load, { project, use: "all" }).catch((error: unknown) => {
    if (error instanceof AgentFailure) return [{ path: "An extension", error: error.message }];
    throw error;
  });
}

export function modelRelay(deps: Deps): ModelRelay {
  return {
    models: () => listModels(deps),
    call(call, { needsExtensions, signal, onEvent }) {
      const extensions = needsExtensions ? ({ project: undefined, use: "modelCall" } as const) : undefined;
      return Job.run(deps, (job) => job.callModel(call, signal, onEvent), extensions);
    },
  };
}

/**
 * If an extension ends or hangs the job's process, the job runs again without extensions. So a session can still be
 * made, and loading its agent then shows the fault.
 */
export async function withModels<Value>(
  deps: Deps,
  project: Project | undefined,
  work: (job: Job) => Promise<Value>,
): Promise<Value> {
  const attempt = (use: "models" | "all"): Promise<Value> =>
    Job.run(deps, (job) => withinLimit(deps, job, () => work(job)), { project, use });
  try {
    return await attempt("models").catch((error: unknown) => {
      // The extensions may have been skipped, and may have begun to provide the model since they were last loaded.
      if (error instanceof PierError && error.code === "unknown_model") return attempt("all");
      throw error;
    });
  } catch (err) {
    if (!(err instanceof AgentFailure)) throw err;
    deps.log.warn({ err }, "could not load the extensions, so their models are left out");
    return Job.run(deps, work);
  }
}

export function withinLimit<Value>({ clock }: Deps, job: Job, work: () => Promise<Value>): Promise<Value> {
  const limit = new AbortController();
  const failure = (): AgentFailure =>
    new AgentFailure(`The extensions did not load within ${LOADING.limitMs / 1000} seconds.`);
  const cancel = clock.after(LOADING.limitMs, () => limit.abort(failure()));
  return job.endingOn(limit.signal, work).finally(cancel);
}
