/**
 * One end of a port. It matches the requests that it sends with their responses, and answers the other end's requests.
 */

import type { Static } from "typebox";
import { messageOf, PierError } from "../../../protocol/errors.ts";
import { checked } from "../validate.ts";
import type {
  Envelope,
  Failure,
  ParamsOf,
  RequestMessage,
  RequestTable,
  ResponseMessage,
  ResultOf,
} from "./envelopes.ts";

/** `signal` is aborted if the other side cancels the request. */
export type Handlers<Table extends RequestTable> = {
  [Name in keyof Table]: (
    params: ParamsOf<Table, Name>,
    signal: AbortSignal,
  ) => ResultOf<Table, Name> | Promise<ResultOf<Table, Name>>;
};

export interface EndpointOptions<Own extends RequestTable, Theirs extends RequestTable> {
  send(message: Envelope): void;
  own: Own;
  theirs: Theirs;
  handlers: Partial<Handlers<Theirs>>;
  /** How many of the other side's requests may be under way. Give it if that side is not trusted. */
  mostUnderWay?: number | undefined;
  /** Rebuilds the error of a request that failed on the other side. */
  toError(failure: Failure): Error;
}

interface Outstanding {
  name: string;
  resolve(result: unknown): void;
  reject(reason: unknown): void;
}

export class Endpoint<Own extends RequestTable, Theirs extends RequestTable> {
  private lastId = 0;
  private readonly awaited = new Map<number, Outstanding>();
  private readonly handling = new Map<number, AbortController>();
  private closed: { reason: unknown } | undefined;

  constructor(private readonly options: EndpointOptions<Own, Theirs>) {}

  /** @param signal Aborting it sends a `cancel` message. The request still settles only when its response arrives. */
  async request<Name extends keyof Own & string>(
    name: Name,
    params: ParamsOf<Own, Name>,
    signal?: AbortSignal,
  ): Promise<ResultOf<Own, Name>> {
    if (this.closed) throw this.closed.reason;
    const id = ++this.lastId;
    const { promise, resolve, reject } = Promise.withResolvers<unknown>();
    const cancel = (): void => this.send({ type: "cancel", id });
    this.awaited.set(id, { name, resolve, reject });
    try {
      this.send({ type: "request", id, name, params });
      if (signal?.aborted) cancel();
      signal?.addEventListener("abort", cancel);
      return (await promise) as ResultOf<Own, Name>;
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.awaited.delete(id);
    }
  }

  /** Throws if a request is unknown or one too many, or if its params or its result do not fit the schema. */
  receive(message: Envelope): void {
    if (this.closed) return;
    if (message.type === "request") this.handle(message);
    else if (message.type === "response") this.settle(message);
    else this.handling.get(message.id)?.abort();
  }

  /** Rejects the requests that are under way. New requests can still be made afterwards. */
  rejectAll(reason: unknown): void {
    for (const { reject } of this.awaited.values()) reject(reason);
  }

  close(reason: unknown): void {
    this.closed ??= { reason };
    this.rejectAll(reason);
    for (const controller of this.handling.values()) controller.abort();
  }

  private handle({ id, name, params }: Static<typeof RequestMessage>): void {
    const { theirs, handlers, mostUnderWay = Number.POSITIVE_INFINITY } = this.options;
    if (this.handling.has(id)) throw new Error(`Request ${id} is under way already.`);
    if (this.handling.size >= mostUnderWay) throw new Error(`More than ${mostUnderWay} requests are under way.`);
    const [schemas, handler] = Object.hasOwn(handlers, name) ? [theirs[name], handlers[name]] : [];
    if (!schemas || !handler)
      throw new Error(`There is no request ${JSON.stringify(name.slice(0, 100))} on this port.`);
    const sound = checked(schemas.params, params, name) as ParamsOf<Theirs, string>;

    const controller = new AbortController();
    this.handling.set(id, controller);
    new Promise((resolve) => resolve(handler(sound, controller.signal)))
      .then(
        (result) => this.send({ type: "response", id, result }),
        (error: unknown) => this.send({ type: "response", id, failure: toFailure(error) }),
      )
      .finally(() => this.handling.delete(id));
  }

  private settle({ id, result, failure }: Static<typeof ResponseMessage>): void {
    const awaited = this.awaited.get(id);
    const schemas = awaited && this.options.own[awaited.name];
    if (!awaited || !schemas) return;
    if (failure) awaited.reject(this.options.toError(failure));
    else awaited.resolve(checked(schemas.result, result, `answer to ${awaited.name}`));
  }

  private send(message: Envelope): void {
    if (!this.closed) this.options.send(message);
  }
}

function toFailure(error: unknown): Failure {
  if (error instanceof PierError) return { code: error.code, message: error.message };
  return { message: messageOf(error), stack: error instanceof Error ? String(error.stack) : undefined };
}
