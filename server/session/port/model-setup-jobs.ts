/** The jobs that read and change pi's providers, endpoints and default model. */

import type { Handlers } from "../../common/port/endpoint.ts";
import type { ParamsOf, ResultOf } from "../../common/port/envelopes.ts";
import type { ModelSetupJobs, SignInRequests } from "../../common/port/model-setup.ts";
import { AgentFailure } from "../../common/port/port.ts";
import type { JobRequests } from "../../common/port/to-agent.ts";
import type { Deps } from "../deps.ts";
import { Job } from "./job.ts";
import { withinLimit, withModels } from "./model-jobs.ts";

type ShortSetupJob = Exclude<keyof ModelSetupJobs, "signIn">;

/** @param withExtensions Whether the job has to know the providers that the user's extensions add. */
export function runSetupJob<Name extends ShortSetupJob>(
  deps: Deps,
  name: Name,
  params: ParamsOf<JobRequests, Name>,
  withExtensions: boolean,
): Promise<ResultOf<JobRequests, Name>> {
  const work = (job: Job): Promise<ResultOf<JobRequests, Name>> => job.request(name, params);
  return withExtensions ? withModels(deps, undefined, work) : Job.run(deps, work);
}

/** If an extension ends or hangs its process as it loads, the sign-in goes ahead with pi's own providers. */
export async function runSignIn(
  deps: Deps,
  params: ParamsOf<JobRequests, "signIn">,
  handlers: Handlers<SignInRequests>,
  signal: AbortSignal,
): Promise<void> {
  let hasStarted = false;
  const work = async (job: Job): Promise<void> => {
    const started = Promise.withResolvers<void>();
    const showSignIn: typeof handlers.showSignIn = (...request) => {
      hasStarted = true;
      started.resolve();
      return handlers.showSignIn(...request);
    };
    const signingIn = job.signIn(params, { ...handlers, showSignIn }, signal);
    await withinLimit(deps, job, () => Promise.race([started.promise, signingIn]));
    await signingIn;
  };

  try {
    await Job.run(deps, work, { project: undefined, use: "signIn" });
  } catch (err) {
    if (hasStarted || signal.aborted || !(err instanceof AgentFailure)) throw err;
    deps.log.warn({ err }, "could not load the extensions, so their providers are left out");
    await Job.run(deps, work);
  }
}
