import type { AvailableModel, ModelCall } from "./to-agent.ts";

/** How an agent uses models that are set up, and called, in another process. */
export interface ModelRelay {
  models(): Promise<AvailableModel[]>;
  /** Resolves when the reply has ended. `onEvent` gets each of its events as JSON. */
  call(
    call: ModelCall,
    how: { needsExtensions: boolean; signal: AbortSignal | undefined; onEvent(json: string): void },
  ): Promise<void>;
}
