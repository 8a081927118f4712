/** Requests over plain HTTP: for what is too large for a frame, and for asking why an upgrade failed. */

import { type ErrorCode, PierError } from "../protocol/errors.ts";
import type { Address } from "./address.ts";

/** Resolves only with a successful response. Otherwise rejects, with the server's error message if there is one. */
export async function request(
  { base, token }: Pick<Address, "base"> & Partial<Address>,
  path: string,
  init: RequestInit = {},
): Promise<Response> {
  const headers = { ...init.headers, ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(`${base}/${path}`, { ...init, headers, cache: "no-store" }).catch((cause: unknown) => {
    throw new PierError("unreachable", `Could not reach ${base}. Is the server running?`, { cause });
  });
  if (response.ok) return response;

  const body = (await response.json().catch(() => null)) as { error?: { code?: ErrorCode; message?: string } } | null;
  const code = response.status === 401 ? "unauthorized" : (body?.error?.code ?? "unreachable");
  throw new PierError(code, body?.error?.message ?? `${base} answered with HTTP status ${response.status}.`);
}
