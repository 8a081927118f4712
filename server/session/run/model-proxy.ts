/**
 * Calls models for a sandboxed agent, which holds no credentials, and counts what the calls cost. The session's usage
 * comes from here alone, since the agent could report any figure.
 */

import { PierError } from "../../../protocol/errors.ts";
import type { Usage } from "../../../protocol/items.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { modelNotAllowed } from "../../common/errors.ts";
import { withoutAddress } from "../../common/models.ts";
import type { Handlers } from "../../common/port/endpoint.ts";
import type { RequestsOfASandbox } from "../../common/port/from-agent.ts";
import type { ModelRelay } from "../../common/port/model-relay.ts";
import type { AvailableModel, ModelCall, ToAgent } from "../../common/port/to-agent.ts";
import { addedUp } from "../../common/usage.ts";
import type { Deps } from "../deps.ts";
import { modelRelay } from "../port/model-jobs.ts";
import type { StoredState } from "../stored-state.ts";
import { CallMeter } from "./call-meter.ts";

/** How long a list of models is given again without asking a worker. */
const LIST_FRESH_MS = 2000;

export class ModelProxy {
  private readonly relay: ModelRelay;
  private listed: { models: Promise<AvailableModel[]>; at: number } | undefined;
  private underWay = 0;

  readonly handlers: Handlers<RequestsOfASandbox> = {
    relayModels: async () => {
      const allowed = (await this.models()).filter(({ model }) => this.mayCall(model));
      return allowed.map((listed) => ({ ...listed, json: withoutAddress(listed.json) }));
    },
    relayCall: ({ number, call }, signal) => this.call(number, call, signal),
  };

  /** @param ended Aborted when the agent has been unloaded or abandoned. */
  constructor(
    private readonly deps: Deps,
    private readonly stored: StoredState,
    private readonly ended: AbortSignal,
    private readonly notify: (message: Extract<ToAgent, { type: "modelEvent" }>) => void,
  ) {
    this.relay = modelRelay(deps);
  }

  private models(): Promise<AvailableModel[]> {
    const now = this.deps.clock.now();
    if (this.listed && now - this.listed.at <= LIST_FRESH_MS) return this.listed.models;
    const models = this.relay.models();
    this.listed = { models, at: now };
    // Calls use the last list however old it is, so a failure must not be kept.
    models.catch(() => {
      this.listed = undefined;
    });
    return models;
  }

  private mayCall(model: AvailableModel["model"]): boolean {
    return this.stored.limits?.mayCall(model) ?? true;
  }

  private async call(number: number, call: ModelCall, cancelled: AbortSignal): Promise<void> {
    const { stored } = this;
    const signal = AbortSignal.any([cancelled, this.ended]);
    const models = await (this.listed?.models ?? this.models());
    const listed = models.find(({ model }) => model.provider === call.provider && model.id === call.model);
    if (!listed) throw new PierError("unknown_model", "This server does not offer that model.");
    const name = `${call.provider}/${call.model}`;
    if (!this.mayCall(listed.model)) throw modelNotAllowed(name);
    signal.throwIfAborted();
    if (stored.capReached) throw stored.capReached;
    if (this.underWay >= LIMITS.sandboxModelCalls) {
      throw new PierError("busy", `A sandbox can make ${LIMITS.sandboxModelCalls} calls to models at once.`);
    }

    // Providers key their caches and connections by this id, so it must not be another session's.
    const sessionId = stored.session.id;
    // A call that timed out at once would be billed, and not measured.
    const options = JSON.stringify({ ...JSON.parse(call.options), sessionId, timeoutMs: undefined });
    const meter = new CallMeter(listed.json, call.context.length);
    let last: string | undefined;
    const onEvent = (json: string): void => {
      if (meter.add(json)) last = json;
      else this.notify({ type: "modelEvent", number, json });
    };
    this.underWay++;
    try {
      await this.relay.call({ ...call, options }, { needsExtensions: listed.needsExtensions, signal, onEvent });
    } finally {
      await this.charge(name, meter.usage(signal.aborted)).finally(() => this.underWay--);
    }
    // Only now, so that the agent knows of a cap that this call has reached before it goes on.
    if (last !== undefined) this.notify({ type: "modelEvent", number, json: last });
  }

  private charge(model: string, usage: Usage | undefined): Promise<void> {
    const { stored } = this;
    return stored.commit(
      () => usage && { state: { usage: addedUp(stored.state.usage, usage) }, spent: { model, usage } },
    );
  }
}
