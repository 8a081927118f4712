/** Follows one of pi's sessions, and keeps what the server has to be told of it. It never waits for the server. */

import type { ExtensionEvent } from "@earendil-works/pi-coding-agent";
import type { Params, Result } from "../../protocol/commands.ts";
import type { HolderRequest, HolderResult, HolderStatus } from "../../protocol/holding.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Actor } from "../../protocol/people.ts";
import { firstBytes } from "../../protocol/text.ts";
import { carryOut } from "./actions.ts";
import { Approvals } from "./approvals.ts";
import { Dialogs } from "./dialogs.ts";
import { LiveItems } from "./live-items.ts";
import { describeModel, type Pi, textOf } from "./pi.ts";
import { Prompts } from "./prompts.ts";
import { Run } from "./run.ts";
import { UnsentEntries } from "./unsent-entries.ts";

/** No event follows the end of a `!` command, so pi is also looked at this often. */
const CHECK_MS = 250;

/** How many notifications wait for a server that is away. */
const NOTIFICATIONS = 10;

export type Report = Omit<Params<"report">, "session" | "holder" | "number">;

export class Mirror {
  readonly entries = new UnsentEntries();
  readonly dialogs: Dialogs;
  readonly approvals: Approvals;
  readonly prompts: Prompts;
  /** pi has left the session, or the person has disconnected it. pi must not be used any more. */
  closed = false;
  private readonly live = new LiveItems();
  private readonly run: Run;
  private readonly timer = setInterval(() => this.check(), CHECK_MS).unref();
  /** By a request's id, its result, or undefined while it is being carried out. */
  private readonly requests = new Map<string, HolderResult | undefined>();
  private readonly results = new Set<HolderResult>();
  private notifications: NonNullable<Report["notifications"]> = [];
  private pause: Report["pause"];
  private lastStopReason = "";
  private reportedStatus = "";

  /**
   * @param holder The person at the terminal.
   * @param drivers The ids of the links whose users may drive.
   * @param changed Called when there is something to report.
   */
  constructor(
    private readonly pi: Pi,
    private readonly holder: Actor,
    readonly drivers: Set<string>,
    private readonly changed: () => void,
  ) {
    this.dialogs = new Dialogs(pi, {
      changed,
      notified: (level, text) => {
        const notification = { level, text: firstBytes(text, LIMITS.panelTextBytes) };
        this.notifications = [...this.notifications, notification].slice(-NOTIFICATIONS);
        changed();
      },
    });
    this.approvals = new Approvals(pi, this.dialogs, holder);
    this.prompts = new Prompts(pi, drivers, () => this.dialogs.waiting);
    this.run = new Run(pi, changed);
    this.refresh();
  }

  /** The server must hear of a pause before another prompt is taken. */
  get mustPause(): boolean {
    return this.pause !== undefined;
  }

  async observe(event: ExtensionEvent): Promise<void> {
    this.refresh();
    const handed = this.apply(event);
    this.changed();
    // pi looks for a steering prompt as soon as this returns, and takes a moment to queue one.
    if (handed) await new Promise((resolve) => setImmediate(resolve));
  }

  /** Takes in the answer to a poll. */
  follow(polled: Result<"pollHold">): void {
    this.approvals.follow(polled);
    for (const request of polled.requests) void this.serve(request);
  }

  /**
   * Returns the next report, and the function to call when the server has stored it.
   * @param whole The server may have lost or missed any earlier report.
   */
  report(whole: boolean): { report: Report; stored(): void } {
    if (!this.closed) this.refresh();
    const entries = this.entries.batch();
    const stored = (): void => this.entries.sent(entries.length);
    // Everything else describes the moment after the last entry.
    if (entries.length < this.entries.count) return { report: { entries }, stored };

    const { pause, prompts, approvals } = this;
    const [results, returned, allowTools] = [[...this.results], [...prompts.returned], [...approvals.unreported]];
    const notifications = this.notifications.splice(0);
    const rest = { leaf: this.entries.leaf, results, returned, allowTools, notifications, pause };
    return {
      report: { entries, ...rest, ...(!this.closed && this.present(whole)) },
      stored: () => {
        stored();
        for (const result of results) this.results.delete(result);
        prompts.reported(returned.length);
        approvals.reported(allowTools.length);
        if (pause) this.pause = undefined;
      },
    };
  }

  /** What has been collected can still be reported. */
  close(): void {
    if (this.closed) return;
    this.prompts.runEnded();
    this.refresh();
    this.closed = true;
    clearInterval(this.timer);
    this.run.end();
    this.dialogs.unwrap();
  }

  /** Returns whether pi has been handed a prompt. */
  private apply(event: ExtensionEvent): boolean {
    const { live, prompts, run } = this;
    switch (event.type) {
      case "input":
        prompts.noteInput(event);
        break;
      case "message_start":
        if (event.message.role === "user") prompts.noteMessage(textOf(event.message.content));
        if (event.message.role === "assistant") live.startReply();
        break;
      case "message_update":
        live.growReply(event);
        break;
      case "message_end":
        if (event.message.role === "assistant") this.lastStopReason = event.message.stopReason;
        break;
      // A call that one tool makes to another has no entry. Viewers see it only in the calling tool's output.
      case "tool_execution_start":
        if (!event.parentToolCallId) live.startTool(String(event.toolCallId), String(event.toolName));
        break;
      case "tool_execution_update":
        live.print(event.toolCallId, textOf(event.partialResult?.content), "running");
        break;
      case "tool_execution_end":
        live.print(event.toolCallId, textOf(event.result?.content), event.isError ? "failed" : "done");
        break;
      case "turn_end":
        return !this.pi.context.signal?.aborted && this.lastStopReason !== "error" && prompts.handOver();
      case "session_before_compact":
        run.compacting = true;
        break;
      case "session_compact":
      case "session_compact_failed":
        run.compacting = false;
        break;
      case "agent_settled":
        if (this.lastStopReason === "error") this.pause = "failed";
        if (event.aborted || this.lastStopReason === "aborted") this.pause = "aborted";
        this.lastStopReason = "";
        live.clear();
        prompts.runEnded();
        run.end();
        break;
    }
    return false;
  }

  private check(): void {
    this.prompts.checkStarted();
    if (this.refresh() || this.prompts.returned.length > 0) this.changed();
  }

  private refresh(): boolean {
    const { entries, prompts, live, pi } = this;
    const grew = !prompts.awaitsMessage && entries.collect(pi.context, (entry) => live.replaceWith(entry));
    return this.run.refresh() || grew;
  }

  private present(whole: boolean): Pick<Report, "whole" | "status" | "live"> {
    const { api, context } = this.pi;
    const status: HolderStatus = {
      run: this.run.id,
      compacting: this.run.compacting,
      dialogs: this.dialogs.shown,
      customScreen: this.dialogs.customScreens > 0,
      model: context.model ? describeModel(context.model) : null,
      thinkingLevel: api.getThinkingLevel(),
      drivers: [...this.drivers],
    };
    const before = this.reportedStatus;
    this.reportedStatus = JSON.stringify(status);
    return { whole, live: this.live.take(whole), ...((whole || before !== this.reportedStatus) && { status }) };
  }

  /** A request that is listed again gets the same result. The server may have lost the first. */
  private async serve(request: HolderRequest): Promise<void> {
    const { pi, run, dialogs, holder, requests } = this;
    if (!requests.has(request.id)) {
      requests.set(request.id, undefined);
      requests.set(request.id, await carryOut(request, { pi, run, dialogs, holder }));
    }
    const result = requests.get(request.id);
    if (!result) return;
    this.results.add(result);
    // A list changes nothing, and can be long.
    if (result.json !== undefined) requests.delete(request.id);
    this.changed();
  }
}
