/** Posts JSON with a signature, as every webhook of Pier's does. */

import { createHmac } from "node:crypto";
import { messageOf } from "../../protocol/errors.ts";
import { errorForStatus } from "./errors.ts";

export interface Webhook {
  /** Names the receiver in errors, which never hold the URL, since that may be secret. */
  name: string;
  url: URL;
  secret: string;
}

export function sign(secret: string, timestamp: string, body: Uint8Array | string): string {
  return `v1=${createHmac("sha256", secret).update(`${timestamp}.`).update(body).digest("hex")}`;
}

/** Resolves with the answer's JSON. An answer that is not JSON is no failure, and gives undefined. */
export async function postSigned(
  { name, url, secret }: Webhook,
  message: { id: string },
  signal: AbortSignal,
): Promise<unknown> {
  const body = JSON.stringify(message);
  const timestamp = String(Math.floor(Date.now() / 1000));
  const headers = {
    "content-type": "application/json",
    "idempotency-key": message.id,
    "pier-timestamp": timestamp,
    "pier-signature": sign(secret, timestamp, body),
  };
  const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "manual" }).catch(
    (error: Error) => {
      throw new Error(`${name} could not be reached (${messageOf(error.cause ?? error)}).`);
    },
  );
  const answer: unknown = await response.json().catch(() => undefined);
  if (!response.ok) throw errorForStatus(name, response.status, response.headers.get("retry-after"));
  return answer ?? undefined;
}
