/** Loads the rest of this folder when a command first needs it. */

import { shuttingDown } from "../common/errors.ts";
import type { Deps } from "../session/index.ts";
import type { ModelSetup } from "./model-setup.ts";

export type { ModelSetup };

export class LazyModelSetup {
  private loading: Promise<ModelSetup> | undefined;
  private closed = false;

  constructor(
    private readonly deps: Deps,
    private readonly inCluster: boolean,
  ) {}

  load(): Promise<ModelSetup> {
    if (this.closed) return Promise.reject(shuttingDown());
    this.loading ??= import("./model-setup.ts").then(({ ModelSetup }) => new ModelSetup(this.deps, this.inCluster));
    return this.loading;
  }

  async close(): Promise<void> {
    this.closed = true;
    await (await this.loading)?.close();
  }
}
