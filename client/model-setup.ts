/** pi's providers, endpoints and default model on the server. Nothing here uses the outbox, which could store a key. */

import { messageOf, PierError } from "../protocol/errors.ts";
import type {
  EndpointChange,
  EndpointListing,
  EndpointTest,
  ModelSetupActivity,
  ModelSetupView,
  SignInMethod,
} from "../protocol/model-setup.ts";
import type { Unsubscribe } from "./emitter.ts";
import { newKey, type Requests } from "./requests.ts";

/** How long `watch` waits after the server has said that it is too busy. */
const RETRY_MS = 1000;

export class ModelSetup {
  readonly #requests: Requests;

  /** @internal */
  constructor(requests: Requests) {
    this.#requests = requests;
  }

  read(): Promise<ModelSetupView> {
    return this.#requests.send("modelSetup", {});
  }

  /**
   * Calls `listener` with the whole state of any sign-in: at once, and after each change. Read the set-up again when
   * `filesVersion` changes.
   * @param onError Called if watching has to stop, as for a guest or a closed client.
   */
  watch(listener: (activity: ModelSetupActivity) => void, onError?: (error: PierError) => void): Unsubscribe {
    let watching = true;
    const follow = async (): Promise<void> => {
      let after: string | undefined;
      while (watching) {
        const activity = await this.#requests.send("pollModelSetup", { after }).catch(waitIfBusy);
        if (!watching || !activity || activity.version === after) continue;
        after = activity.version;
        listener(activity);
      }
    };
    follow().catch((error: unknown) => {
      if (!watching) return;
      onError?.(error instanceof PierError ? error : new PierError("internal", messageOf(error), { cause: error }));
    });
    return () => {
      watching = false;
    };
  }

  /** Starts pi's login for a provider. Its links and questions, such as the one for a key, come through `watch`. */
  signIn(provider: string, method: SignInMethod): Promise<{ id: string }> {
    return this.#requests.send("signInToProvider", { key: newKey(), provider, method });
  }

  async answer(signIn: string, question: string, answer: string): Promise<void> {
    await this.#requests.send("answerSignIn", { key: newKey(), id: signIn, question, answer });
  }

  /** Stops a sign-in that is under way, or dismisses one that has ended. */
  async cancel(signIn: string): Promise<void> {
    await this.#requests.send("cancelSignIn", { id: signIn });
  }

  async signOut(provider: string): Promise<void> {
    await this.#requests.send("signOutOfProvider", { key: newKey(), provider });
  }

  /** Asks an endpoint for its models, from the server. Nothing is saved. */
  testEndpoint(endpoint: EndpointTest): Promise<EndpointListing> {
    return this.#requests.send("testEndpoint", endpoint);
  }

  async saveEndpoint(endpoint: EndpointChange): Promise<void> {
    await this.#requests.send("saveEndpoint", { ...endpoint, key: newKey() });
  }

  async removeEndpoint(id: string): Promise<void> {
    await this.#requests.send("removeEndpoint", { key: newKey(), id });
  }

  /** Null leaves the choice to pi. */
  async setDefault(model: string | null): Promise<void> {
    await this.#requests.send("setDefaultModel", { key: newKey(), model });
  }
}

async function waitIfBusy(error: unknown): Promise<undefined> {
  if (!(error instanceof PierError) || !["rate_limited", "too_many_requests"].includes(error.code)) throw error;
  await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  return undefined;
}
