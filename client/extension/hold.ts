/** Holds one of pi's sessions on the server: takes it, reports on it, brings in its prompts, and gives it up. */

import { setTimeout as delay } from "node:timers/promises";
import type { Params, Result } from "../../protocol/commands.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { locateServer, machineName, ownName } from "../cli/holder.ts";
import { type Approvals, connect, type Pier } from "../index.ts";
import { newKey } from "../requests.ts";
import { Mirror } from "./mirror.ts";
import type { Pi } from "./pi.ts";
import type { Continuation } from "./process-state.ts";

const RETRY_MS = 1000;

/** The shortest time between two reports. Tokens that come meanwhile share a report. */
const REPORT_GAP_MS = 15;

/** How long pi's exit waits for a server that is connected to confirm that it has everything. */
const EXIT_MS = 1500;

/** Trying again cannot help after these. */
const FINAL = ["unauthorized", "forbidden", "not_found", "unknown_command", "invalid_request", "bad_file", "closed"];

export type Stage =
  | { name: "connecting" }
  | { name: "waiting"; for: "run" | "terminal" }
  | { name: "holding"; viewers: number; capReached: boolean }
  | { name: "takenOver" }
  | { name: "failed"; reason: string };

export interface HoldOptions extends Pick<Params<"hold">, "from" | "forked"> {
  /** The id of a hold that `pier pi` has already begun. */
  holder?: string | undefined;
  /** The hold that was under way when pi reloaded its extensions. This one carries it on. */
  previous?: Continuation | undefined;
  /** The session's approvals setting, if `pier pi` has learnt it. */
  approvals?: Approvals | undefined;
  drivers: Set<string>;
  /** Called when `stage` or `isAway` may have changed. */
  changed(): void;
  /** Called if the server has a newer part of the session, which is now on another branch. */
  leftBranch(): void;
}

export class Hold {
  readonly session: string;
  readonly mirror: Mirror;
  stage: Stage = { name: "connecting" };
  client: Pier | undefined;
  private readonly target: { session: string; holder: string };
  private readonly done: Promise<void>;
  private news = Promise.withResolvers<void>();
  private polled: Result<"pollHold"> | undefined;
  private needsWhole = true;
  private reports = 0;
  private releases = true;

  constructor(
    private readonly pi: Pi,
    private readonly options: HoldOptions,
  ) {
    this.session = pi.context.sessionManager.getSessionId();
    this.target = { session: this.session, holder: options.previous?.holder ?? options.holder ?? newKey() };
    this.mirror = new Mirror(pi, { name: ownName(), role: "owner" }, options.drivers, () => this.wake());
    if (options.approvals) this.mirror.approvals.setMode(options.approvals);
    this.done = this.live(this.request()).then(
      () => this.client?.close(),
      (error: unknown) => this.fail(error),
    );
  }

  get isAway(): boolean {
    return this.client?.status !== "live";
  }

  /** Has whatever has changed reported soon. */
  wake(): void {
    this.news.resolve();
  }

  /** Sends what is left and gives the session up, in the background. pi is not used after this. */
  end(): void {
    this.mirror.close();
    this.wake();
  }

  /** Like `end`, but the session stays held, for the copy of the extension that pi is about to load. */
  passOn(): Continuation {
    this.releases = false;
    this.end();
    return { holder: this.target.holder, lastReport: this.done.then(() => this.reports) };
  }

  /** Resolves when `end` has had its effect, or soon. If the server is away, the hold stays until a takeover. */
  async beforeExit(): Promise<void> {
    if (!this.isAway) await Promise.race([this.done, delay(EXIT_MS)]);
  }

  private request(): Params<"hold"> {
    const { from, forked } = this.options;
    const { sessionManager } = this.pi.context;
    const { version = 1, timestamp = "" } = sessionManager.getHeader() ?? {};
    const header = { version, timestamp, cwd: sessionManager.getCwd() };
    return { ...this.target, machine: machineName(), header, from, forked };
  }

  private async live(request: Params<"hold">): Promise<void> {
    this.reports = (await this.options.previous?.lastReport) ?? 0;
    const client = await this.retrying(async () => (this.mirror.closed ? undefined : this.connect()));
    if (!client || !(await this.begin(client, request))) return;
    await this.retrying(() => this.dropStored(client));
    // The queue is read only once the server has every entry, since those show which prompts have been used up.
    await this.reportAll(client);
    this.keepPolling(client).catch((error: unknown) => this.fail(error));

    while (!this.mirror.closed) {
      await this.retrying(() => this.takePrompt(client));
      await this.news.promise;
      await this.report(client);
      await delay(REPORT_GAP_MS);
    }
    await this.reportAll(client);
    if (this.releases) await this.retrying(() => client.sendAsHolder("release", this.target));
  }

  private async connect(): Promise<Pier> {
    this.client = await connect({ ...locateServer(), name: ownName() });
    this.client.subscribe(() => {
      this.needsWhole = true;
      this.wake();
      this.options.changed();
    });
    return this.client;
  }

  /** Resolves with false if the person gave up waiting. */
  private async begin(client: Pier, request: Params<"hold">): Promise<boolean> {
    while (!this.mirror.closed) {
      const { waitsFor, head, approvals } = await this.retrying(() => client.sendAsHolder("hold", request));
      if (!this.mirror.closed) this.mirror.approvals.setMode(approvals);
      if (!waitsFor) {
        const hasMore = head !== null && !this.mirror.entries.ids.includes(head);
        if (hasMore && !this.options.previous) this.options.leftBranch();
        return true;
      }
      this.enter({ name: "waiting", for: waitsFor });
      await delay(RETRY_MS);
    }
    return false;
  }

  private async dropStored(client: Pier): Promise<void> {
    const { ids } = this.mirror.entries;
    const stored = new Set(ids);
    for (let start = 0; start < ids.length; start += LIMITS.reportEntries) {
      const asked = { session: this.session, ids: ids.slice(start, start + LIMITS.reportEntries) };
      for (const id of (await client.sendAsHolder("missingEntries", asked)).ids) stored.delete(id);
    }
    this.mirror.entries.drop(stored);
  }

  private async reportAll(client: Pier): Promise<void> {
    do await this.report(client);
    while (this.mirror.entries.count > 0);
  }

  private report(client: Pier): Promise<void> {
    return this.retrying(async () => {
      this.news = Promise.withResolvers();
      const { report, stored } = this.mirror.report(this.needsWhole);
      if (this.stage.name === "takenOver" && report.entries.length === 0) return;
      if (report.whole) this.needsWhole = false;
      const { held } = await client.sendAsHolder("report", { ...this.target, ...report, number: ++this.reports });
      stored();
      if (!held) this.loseHold();
      // The last poll knows nothing of the pause.
      if (report.pause) this.polled = undefined;
      if (this.mirror.entries.count > 0) this.wake();
    });
  }

  private async keepPolling(client: Pier): Promise<void> {
    const isOver = (): boolean => this.mirror.closed || this.stage.name === "takenOver";
    if (!isOver()) this.enter({ name: "holding", viewers: 0, capReached: false });
    while (!isOver()) {
      const polled = await this.retrying(() => client.sendAsHolder("pollHold", this.target));
      if (isOver()) return;
      if (!polled.held) return this.loseHold();
      this.polled = polled;
      this.needsWhole ||= polled.needsWhole;
      this.mirror.follow(polled);
      this.enter({ name: "holding", viewers: polled.viewers, capReached: polled.capReached });
      if (this.needsWhole || polled.queue.length > 0) this.wake();
    }
  }

  private async takePrompt(client: Pier): Promise<void> {
    const { mirror, polled } = this;
    const queued = polled && !mirror.closed && !mirror.mustPause ? mirror.prompts.choose(polled) : undefined;
    if (!queued) return;
    const { prompt } = await client.sendAsHolder("takePrompt", { ...this.target, id: queued.id });
    if (!prompt) this.polled = undefined;
    else if (mirror.closed || mirror.mustPause) mirror.prompts.refuse(queued);
    else mirror.prompts.accept({ ...prompt, ...queued });
    this.wake();
  }

  private loseHold(): void {
    this.polled = undefined;
    this.enter({ name: "takenOver" });
  }

  /** Repeats `attempt` quietly, since a server that is away or cannot write is no concern of pi's. */
  private async retrying<Value>(attempt: () => Promise<Value>): Promise<Value> {
    while (true) {
      try {
        return await attempt();
      } catch (error) {
        if (isFinal(error)) throw error;
        this.needsWhole = true;
        await delay(RETRY_MS);
      }
    }
  }

  private enter(stage: Stage): void {
    this.stage = stage;
    this.options.changed();
  }

  private fail(error: unknown): void {
    if (!this.mirror.closed) this.enter({ name: "failed", reason: messageOf(error) });
    this.end();
    this.client?.close();
  }
}

function isFinal(error: unknown): boolean {
  return !(error instanceof PierError) || FINAL.includes(error.code);
}
