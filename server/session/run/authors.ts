/**
 * Keeps an agent from deciding who said what.
 *
 * The server remembers the author of each prompt and shell command that it hands to the agent. Each item that the agent
 * commits gets its author from that record, whatever author the agent gave it. The agent can also remove a prompt from
 * the queue only if that prompt was handed to it.
 */

import type { Item } from "../../../protocol/items.ts";
import type { Actor } from "../../../protocol/people.ts";
import type { NewEntry, OpenCall, PierEntry, ShellCommand } from "../../common/entries.ts";
import type { AgentChange } from "../../common/port/from-agent.ts";
import type { PromptContent } from "../../common/work.ts";

export class Authors {
  private readonly prompts = new Map<string, Actor>();
  private readonly shells = new Map<string, ShellCommand>();

  handedPrompt({ id, by }: PromptContent): void {
    this.prompts.set(id, by);
  }

  handedShell(id: string, shell: ShellCommand): void {
    this.shells.set(id, shell);
  }

  /** Called when a run ends. By then the agent has given back the prompts that it did not use. */
  runEnded(): void {
    this.prompts.clear();
  }

  /** @param asked The entries that the server has asked the agent to append in this commit. */
  correct(change: AgentChange, asked: readonly PierEntry[]): AgentChange {
    const { entries, openCalls, dequeue, started, closeCalls = [] } = change;
    const corrected = { ...change };
    if (entries) corrected.entries = entries.map((entry) => this.withAuthor(entry, asked));
    if (openCalls) corrected.openCalls = openCalls.flatMap((call) => this.withCommand(call));
    if (dequeue) corrected.dequeue = dequeue.filter((id) => this.prompts.has(id));
    if (started) corrected.started = Object.fromEntries(Object.entries(started).filter(([id]) => this.prompts.has(id)));
    for (const id of closeCalls) this.shells.delete(id);
    return corrected;
  }

  private withAuthor(entry: NewEntry, asked: readonly PierEntry[]): NewEntry {
    if (!entry.item) return entry;
    const { by: _claimed, ...item } = entry.item;
    const by = this.authorOf(item, asked);
    return { ...entry, item: by ? { ...item, by } : item };
  }

  private authorOf(item: Item, asked: readonly PierEntry[]): Actor | undefined {
    if (item.replaces !== undefined) return this.prompts.get(item.replaces) ?? this.shells.get(item.replaces)?.by;
    if (item.kind !== "notice") return undefined;
    return asked.flatMap((entry) => (entry.type === "notice" && entry.code === item.code ? entry : []))[0]?.by;
  }

  private withCommand(call: OpenCall): OpenCall | [] {
    if (!call.shell) return call;
    const shell = this.shells.get(call.id);
    return shell ? { ...call, shell } : [];
  }
}
