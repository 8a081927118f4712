/**
 * Gets each command to the node that can run it.
 *
 * A command that may have reached its session is never refused because of an outage, since the client might then send
 * it as a new command. Instead, the router waits and sends the command again under the same key.
 */

import { setTimeout as delay } from "node:timers/promises";
import { PierError } from "../../protocol/errors.ts";
import { Principal } from "../access/principal.ts";
import type { Caller, Route, Services } from "../commands/caller.ts";
import { isRepeatable, type Name, runHere } from "../commands/dispatch.ts";
import { type Cancel, settlesWithin } from "../common/clock.ts";
import { forClient, shuttingDown } from "../common/errors.ts";
import { newId } from "../common/ids.ts";
import { KeyedQueue } from "../common/keyed-queue.ts";
import type { Listener } from "../common/session-events.ts";
import { OwnedElsewhere } from "../session/index.ts";
import type { EventForwarder } from "./event-forwarder.ts";
import type { Reply, Request } from "./messages.ts";
import { NO_DATABASE, NO_NATS, type Node, unavailable } from "./node.ts";

const RETRY_MS = 100;
/** How long an answer is kept for a repeat of its request, in heartbeats. */
const ANSWER_KEPT = 30;

interface Params {
  session?: string;
  key?: string;
  cwd?: string;
  listener?: Listener;
}

interface Target {
  node: string;
  /** The session's id, if the node is the target because it owns that session. */
  owning: string | undefined;
  /** The request is not sent again if no answer comes. */
  once?: boolean;
}

export class Router {
  private readonly awaited = new Map<string, (reply: Reply) => void>();
  /** The answers to other nodes' requests, by request id. `reply` is undefined while the command runs. */
  private readonly answers = new Map<string, { reply: Reply | undefined; age: number }>();

  /** One queue for each session, so that a command whose message is lost is not overtaken by the next command. */
  private readonly queues = new KeyedQueue();

  /** @param aloneMs Set on a node with no NATS: how long this node's dead predecessor may still own a session. */
  constructor(
    private readonly node: Node,
    private readonly eventForwarder: EventForwarder,
    private readonly aloneMs: number | undefined,
  ) {}

  async route(caller: Caller, { routing, keyed, ...route }: Route, given: Params): Promise<unknown> {
    const name = route.name as Name;
    if (routing === "local") return runHere(caller, name, given);
    if (!this.node.id) throw unavailable(this.node.problem ?? NO_DATABASE);

    if (routing === "once") return this.attemptOnce(caller, name, given);

    // A command may be sent more than once from here on, so it needs a key.
    const params = keyed ? { ...given, key: given.key ?? newId() } : given;
    if (routing === "direct" || params.session === undefined) return this.retryUntilAnswered(caller, name, params);
    return this.queues.run(params.session, async () => {
      // The client resends a refused command to another node, so a later command must not run here ahead of it.
      if (this.node.sessions.closing) throw shuttingDown();
      return this.retryUntilAnswered(caller, name, params);
    });
  }

  /** Tries again for as long as a part of the cluster is unavailable and the outcome is wanted. */
  async retry<Value>(attempt: (first: boolean) => Promise<Value>, wanted = (): boolean => true): Promise<Value> {
    const began = performance.now();
    for (let failures = 0; ; failures++) {
      try {
        return await attempt(failures === 0);
      } catch (error) {
        if (error instanceof Refusal) throw error.reason;
        if (!(error instanceof PierError) || error.code !== "unavailable" || !wanted()) throw error;
        if (error instanceof OwnedElsewhere && performance.now() - began > (this.aloneMs ?? Number.POSITIVE_INFINITY)) {
          throw unavailable("Another server has this session. Servers that share a database need --nats.");
        }
      }
      if (this.node.sessions.closing) throw shuttingDown();
      await delay(Math.min(RETRY_MS * failures, this.node.heartbeatMs));
    }
  }

  /** Runs a command for another node. The command runs only once, however often the request is sent. */
  async serve(services: Services, request: Request): Promise<void> {
    const { id, from } = request;
    const known = this.answers.get(id);
    if (known) return known.reply && this.node.send(from, known.reply);

    const answer: { reply: Reply | undefined; age: number } = { reply: undefined, age: 0 };
    this.answers.set(id, answer);
    try {
      answer.reply = { type: "reply", id, result: await this.runFor(services, request) };
      this.node.send(from, answer.reply);
    } catch (error) {
      const { code, message } = forClient(error, this.node.deps.log);
      answer.reply = { type: "reply", id, error: { code, message } };
      this.node.send(from, answer.reply);
    }
    if (isRepeatable(request.name)) this.answers.delete(id);
  }

  receive(reply: Reply): void {
    this.awaited.get(reply.id)?.(reply);
  }

  beat(): void {
    for (const [id, answer] of this.answers) {
      if (answer.reply && ++answer.age > ANSWER_KEPT) this.answers.delete(id);
    }
  }

  private retryUntilAnswered(caller: Caller, name: Name, params: Params): Promise<unknown> {
    return this.retry((first) => this.attempt(caller, name, params, first));
  }

  private async attemptOnce(caller: Caller, name: Name, params: Params): Promise<unknown> {
    try {
      return await runHere(caller, name, params);
    } catch (error) {
      if (!(error instanceof OwnedElsewhere) || this.aloneMs !== undefined) throw error;
      if (!this.node.bus.connected) throw unavailable(NO_NATS);
      return this.forward({ node: error.node, owning: params.session, once: true }, caller, name, params);
    }
  }

  private async attempt(caller: Caller, name: Name, params: Params, first: boolean): Promise<unknown> {
    try {
      return await runHere(caller, name, params);
    } catch (error) {
      const target = await this.targetAfter(error, params);
      if (!target || this.aloneMs !== undefined) throw error;
      if (first && !this.node.bus.connected) throw new Refusal(unavailable(NO_NATS));
      return this.forward(
        { node: target, owning: error instanceof OwnedElsewhere ? params.session : undefined },
        caller,
        name,
        params,
      );
    }
  }

  private async targetAfter(error: unknown, { session, cwd }: Params): Promise<string | undefined> {
    if (error instanceof OwnedElsewhere) return error.node;
    if (!(error instanceof PierError) || error.code !== "bad_directory") return undefined;
    if (cwd !== undefined) return this.node.whoHas(cwd);
    if (session === undefined) return undefined;
    const lease = await this.node.sessionLeaseOf(session);
    return lease.owner ? undefined : this.node.whoHas(lease.cwd);
  }

  private async forward(
    target: Target,
    { principal, actor }: Caller,
    name: Name,
    { listener, ...params }: Params,
  ): Promise<unknown> {
    const { node } = this;
    const request: Request = {
      type: "request",
      id: newId(),
      from: node.id ?? "",
      name,
      params,
      access: principal.access,
      actor,
    };
    const stopListening = listener && this.eventForwarder.expect(request.id, target.node, listener);
    const replied = new Promise<Reply>((resolve) => this.awaited.set(request.id, resolve));
    try {
      do node.send(target.node, request);
      while (
        !(await settlesWithin(node.deps.clock, node.heartbeatMs, replied)) &&
        (await this.isWorthWaiting(target, request))
      );

      const { result, error } = await Promise.race([replied, Promise.resolve(GONE)]);
      // `shutting_down` tells a client to reconnect. It is the other node that is stopping, so retry here instead.
      if (error) throw new PierError(error.code === "shutting_down" ? "unavailable" : error.code, error.message);
      return stopListening ?? result;
    } catch (error) {
      stopListening?.();
      throw error;
    } finally {
      this.awaited.delete(request.id);
    }
  }

  private async isWorthWaiting({ node: target, owning, once }: Target, { from }: Request): Promise<boolean> {
    const { node } = this;
    if (once || node.sessions.closing || node.id !== from) return false;
    if (owning === undefined) return node.isAlive(target);
    // If the session was deleted, the next attempt finds the command's receipt, or reports that the session is gone.
    const lease = await node.sessionLeaseOf(owning).catch(() => undefined);
    return lease?.owner === target;
  }

  private async runFor(services: Services, { id, from, name, params, access, actor }: Request): Promise<unknown> {
    const { role, session, user } = access;
    const grant = role === "owner" ? { role } : { role, session: session ?? "" };
    const member = user && (await (await services.accounts.load()).forwarded(user));
    const caller = { services, actor, principal: member ? new Principal({ member, grant }) : Principal.granted(grant) };
    if (name !== "listen") return runHere(caller, name, params);
    return this.eventForwarder.serve(
      id,
      from,
      (listener) => runHere(caller, name, { ...params, listener }) as Promise<Cancel>,
    );
  }
}

const GONE: Omit<Reply, "id" | "type"> = { error: { code: "unavailable", message: "The node did not answer." } };

/** Wraps an outage that is reported to the client and not retried, since the command has certainly had no effect. */
class Refusal extends Error {
  constructor(readonly reason: PierError) {
    super(reason.message);
  }
}
