/** Asks the server for Web Push. Getting a subscription from the browser is up to the caller. */

import type { Subscription } from "../protocol/notify.ts";
import type { Requests } from "./requests.ts";

export class Push {
  readonly #requests: Requests;

  /** @internal */
  constructor(requests: Requests) {
    this.#requests = requests;
  }

  /** The `applicationServerKey` to subscribe with, as base64url. */
  async publicKey(): Promise<string> {
    return (await this.#requests.send("pushKey", {})).publicKey;
  }

  async subscribe({ endpoint, keys, withText }: Subscription): Promise<void> {
    await this.#requests.send("subscribe", { endpoint, keys, withText });
  }

  async unsubscribe(endpoint: string): Promise<void> {
    await this.#requests.send("unsubscribe", { endpoint });
  }

  /** Says that this person has just used the session's page, or has left it. It is dropped during an outage. */
  looking(session: string, looking: boolean): void {
    this.#requests.mention("looking", { session, looking });
  }
}
