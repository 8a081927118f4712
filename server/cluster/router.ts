/**
 * Gets each command to the node that can run it.
 *
 * A command that may have reached its session is never refused for an outage, since its sender might then give it anew.
 * It waits, and is sent again under the same key.
 */

import { setTimeout as delay } from "node:timers/promises";
import { PierError } from "../../protocol/errors.ts";
import { Pass } from "../access/pass.ts";
import type { Caller, Services } from "../gateway/caller.ts";
import { expected, type Name, runHere, takesKey } from "../gateway/dispatch.ts";
import { type Cancel, newId, settlesWithin } from "../session/environment.ts";
import type { Listener } from "../session/happenings.ts";
import { shuttingDown } from "../session/runner.ts";
import { Elsewhere } from "../session/tenancy.ts";
import type { Reply, Request } from "./messages.ts";
import { NO_DATABASE, NO_NATS, type Node, unavailable } from "./node.ts";
import type { Taps } from "./taps.ts";

const RETRY_MS = 100;
/** How long an answer is kept for a repeat of its request, in heartbeats. */
const ANSWER_KEPT = 30;

/** These act on the caller's own connection. */
const LOCAL: readonly Name[] = ["attach", "detach", "watchList", "setName", "typing"];

/** These must not wait behind a session's other commands. */
const URGENT: readonly Name[] = ["abort", "abortShell", "answer", "delete"];

interface Params {
  session?: string;
  key?: string;
  cwd?: string;
  listener?: Listener;
}

interface Target {
  node: string;
  /** The session, if the node is asked because it owns that. */
  owning: string | undefined;
}

export class Router {
  private readonly awaited = new Map<string, (reply: Reply) => void>();
  /** By request. Undefined while it runs. */
  private readonly answers = new Map<string, { reply: Reply | undefined; age: number }>();

  /** The last command of each session that has some under way. */
  private readonly lines = new Map<string, Promise<unknown>>();

  /** @param aloneMs For a node with no NATS: how long a session's owner may be this node's dead predecessor. */
  constructor(
    private readonly node: Node,
    private readonly taps: Taps,
    private readonly aloneMs: number | undefined,
  ) {}

  async route(caller: Caller, name: Name, given: Params): Promise<unknown> {
    // A client attaches again by itself, and would take a refusal for the session's end.
    const waits = name === "attach" || name === "watchList";
    if (LOCAL.includes(name) && !waits) return runHere(caller, name, given);
    if (!waits && !this.node.id) throw unavailable(NO_DATABASE);

    if (!takesKey(name)) return this.persist(caller, name, given);
    const params = { ...given, key: given.key ?? newId() };
    if (params.session === undefined || URGENT.includes(name)) return this.persist(caller, name, params);
    return this.inLine(params.session, async () => {
      // Its client sends it again elsewhere, so a later one must not get through here first.
      if (this.node.sessions.closing) throw shuttingDown();
      return this.persist(caller, name, params);
    });
  }

  /** Runs another node's command, once however often it is sent. */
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
      const { code, message } = expected(error, this.node.environment.log);
      answer.reply = { type: "reply", id, error: { code, message } };
      this.node.send(from, answer.reply);
    }
  }

  hear(reply: Reply): void {
    this.awaited.get(reply.id)?.(reply);
  }

  beat(): void {
    for (const [id, answer] of this.answers) {
      if (answer.reply && ++answer.age > ANSWER_KEPT) this.answers.delete(id);
    }
  }

  /** A command whose message is lost must not be overtaken by the next. */
  private inLine(session: string, run: () => Promise<unknown>): Promise<unknown> {
    const running = this.lines.get(session)?.then(run, run) ?? run();
    this.lines.set(session, running);
    return running.finally(() => this.lines.get(session) === running && this.lines.delete(session));
  }

  private async persist(caller: Caller, name: Name, params: Params): Promise<unknown> {
    const began = performance.now();
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.attempt(caller, name, params, attempt === 0);
      } catch (error) {
        if (error instanceof Refusal) throw error.reason;
        if (!(error instanceof PierError) || error.code !== "unavailable") throw error;
        if (error instanceof Elsewhere && performance.now() - began > (this.aloneMs ?? Number.POSITIVE_INFINITY)) {
          throw unavailable("Another server has this session. Servers that share a database need --nats.");
        }
      }
      if (this.node.sessions.closing) throw shuttingDown();
      await delay(Math.min(RETRY_MS * attempt, this.node.heartbeatMs));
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
        { node: target, owning: error instanceof Elsewhere ? params.session : undefined },
        caller,
        name,
        params,
      );
    }
  }

  private async targetAfter(error: unknown, { session, cwd }: Params): Promise<string | undefined> {
    if (error instanceof Elsewhere) return error.node;
    if (!(error instanceof PierError) || error.code !== "bad_directory") return undefined;
    if (cwd !== undefined) return this.node.whoHas(cwd);
    if (session === undefined) return undefined;
    const holding = await this.node.holdingOf(session);
    return holding.owner ? undefined : this.node.whoHas(holding.cwd);
  }

  private async forward(
    target: Target,
    { pass, actor }: Caller,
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
      access: pass.access,
      actor,
    };
    const stopListening = listener && this.taps.expect(request.id, target.node, listener);
    const replied = new Promise<Reply>((resolve) => this.awaited.set(request.id, resolve));
    try {
      do node.send(target.node, request);
      while (
        !(await settlesWithin(node.environment.clock, node.heartbeatMs, replied)) &&
        (await this.isWorthWaiting(target, request))
      );

      const { result, error } = await Promise.race([replied, Promise.resolve(GONE)]);
      // A node that is stopping says so to its own clients, who then reconnect. This one's must not wait for that.
      if (error) throw new PierError(error.code === "shutting_down" ? "unavailable" : error.code, error.message);
      return stopListening ?? result;
    } catch (error) {
      stopListening?.();
      throw error;
    } finally {
      this.awaited.delete(request.id);
    }
  }

  private async isWorthWaiting({ node: target, owning }: Target, { from }: Request): Promise<boolean> {
    const { node } = this;
    if (node.sessions.closing || node.id !== from) return false;
    if (owning === undefined) return node.isAlive(target);
    // If it was deleted, trying again finds the command's receipt or says so.
    const holding = await node.holdingOf(owning).catch(() => undefined);
    return holding?.owner === target;
  }

  private async runFor(services: Services, { id, from, name, params, access, actor }: Request): Promise<unknown> {
    const { role, session } = access;
    const caller = {
      services,
      actor,
      pass: Pass.granted(role === "owner" ? { role } : { role, session: session ?? "" }),
    };
    if (name !== "listen") return runHere(caller, name, params);
    return this.taps.serve(id, from, (listener) => runHere(caller, name, { ...params, listener }) as Promise<Cancel>);
  }
}

const GONE: Omit<Reply, "id" | "type"> = { error: { code: "unavailable", message: "The node did not answer." } };

/** An outage that is reported, since the command has certainly had no effect. */
class Refusal extends Error {
  constructor(readonly reason: PierError) {
    super(reason.message);
  }
}
