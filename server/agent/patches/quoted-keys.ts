/**
 * Hides a key that a provider quotes in its error. The error is stored, and everyone who views the session reads it.
 *
 * pi has no hook that sees both a request's key and its error, so this patch wraps two of the runtime's methods.
 */

import type { Api, Model } from "@earendil-works/pi-ai";
import type { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { hideSecrets } from "../../common/api-key.ts";

/** A shorter key is usually a placeholder such as "ollama", and hiding that word would garble the error. */
const SHORTEST_KEY = 12;

export function hideQuotedKeys(runtime: ModelRuntime): void {
  const keys = new Set<string>();
  const getAuth = runtime.getAuth.bind(runtime);
  const streamSimple = runtime.streamSimple.bind(runtime);

  runtime.getAuth = async (providerOrModel, overrides) => {
    // The cast only picks one of two overloads, which share their code.
    const resolved = await getAuth(providerOrModel as Model<Api>, overrides);
    const key = resolved?.auth.apiKey;
    if (key && key.length >= SHORTEST_KEY) keys.add(key);
    return resolved;
  };
  runtime.streamSimple = (...request) => {
    const stream = streamSimple(...request);
    // This is the first to wait for the reply, so it runs before the caller sees the error.
    void stream.result().then((reply) => {
      if (reply?.errorMessage) reply.errorMessage = hideSecrets(reply.errorMessage, [...keys]);
    });
    return stream;
  };
}
