/** Writes a session out as it goes on. What has been written cannot be taken back, so nothing is written twice. */

import type { Block, Item, LiveBlock, LiveItem, View } from "../index.ts";
import { type Diffs, fileOfCall } from "./diffs.ts";
import { paint, type Screen } from "./screen.ts";
import { inert, oneLine } from "./terminal.ts";

const ITEMS_AT_START = 20;
const OUTPUT_LINES = 6;
const SHELL_LINES = 50;
const CALL_LENGTH = 200;

export class Follower {
  /** The last item that was written. */
  private head: string | null | undefined;
  /** What has been written of the live reply, by block. */
  private streamed: { id: string; texts: string[] } | undefined;

  /** The live shell command whose start has been written. */
  private shell: string | undefined;

  constructor(
    private readonly screen: Screen,
    private readonly diffs: Diffs,
  ) {}

  show(view: View): void {
    const fresh = this.freshIn(view);
    if (!fresh) return;
    // Every item is asked, so that all the missing diffs are fetched at once.
    if (fresh.map((item) => this.diffs.isReady(item)).includes(false)) return;
    if (this.hasMoved(view)) this.screen.writeLine(paint("yellow", "The session has moved to another branch."));
    for (const item of fresh) this.showItem(item);
    this.head = view.head;
    for (const item of view.live) this.showLive(item);
  }

  /** Returns the items that have not been written yet, or undefined while some of them are still being fetched. */
  private freshIn(view: View): readonly Item[] | undefined {
    const { items, gaps } = view;
    if (this.head === undefined || this.hasMoved(view)) return items.slice(-ITEMS_AT_START);
    const fresh = items.slice(items.findLastIndex(({ id }) => id === this.head) + 1);
    const unfetched = (item: Item): boolean =>
      item.kind === "assistant" && item.content.some((block) => isProse(block) && block.full);
    return fresh.some((item) => gaps.includes(item.id) || unfetched(item)) ? undefined : fresh;
  }

  private hasMoved({ items }: View): boolean {
    return typeof this.head === "string" && items.findLastIndex(({ id }) => id === this.head) === -1;
  }

  private showLive(item: LiveItem): void {
    if (item.kind === "shell" && item.id !== this.shell && item.status === "running") {
      this.shell = item.id;
      this.screen.writeLine(paint("magenta", `$ ${inert(item.command)}`));
    }
    if (item.kind !== "assistant") return;
    if (this.streamed?.id !== item.id) this.streamed = { id: item.id, texts: [] };
    this.showProse(item.content, this.streamed.texts);
  }

  private showItem(item: Item): void {
    const { screen } = this;
    const [first = "", second = ""] = item.content.flatMap((block) => (block.type === "text" ? block.text : []));
    switch (item.kind) {
      case "user":
        screen.writeLine(
          `\n${paint(["bold", "cyan"], `${oneLine(item.by?.name ?? "Prompt")}:`)} ${inert(first) || "(an image)"}`,
        );
        break;
      case "assistant":
        this.showReply(item);
        break;
      case "tool":
        screen.writeLine(this.diffs.take(item) ?? paint(item.failed ? "red" : "dim", lastLines(first)));
        break;
      case "shell":
        if (!item.replaces || item.replaces !== this.shell) screen.writeLine(paint("magenta", `$ ${inert(first)}`));
        screen.writeLine(paint(item.exitCode === 0 ? "dim" : "red", lastLines(second, SHELL_LINES)));
        break;
      case "summary":
        screen.writeLine(paint("yellow", "What came before was summarised."));
        break;
      default:
        screen.writeLine(paint("yellow", inert(first)));
    }
  }

  private showReply({ replaces, content, error }: Extract<Item, { kind: "assistant" }>): void {
    const { screen, streamed } = this;
    const written = streamed && streamed.id === replaces ? streamed.texts : [];
    const prose = content.filter(isProse);
    const rewritten = written.some((text, index) => !prose[index]?.text.startsWith(text));
    if (rewritten) screen.writeLine(paint("yellow", "The reply was rewritten:"));
    this.showProse(content, rewritten ? [] : written);
    screen.endLine();

    for (const block of content) {
      if (block.type !== "toolCall") continue;
      const subject = fileOfCall(block.name, block.text) ?? block.text;
      screen.writeLine(`${paint("green", oneLine(block.name))} ${oneLine(subject).slice(0, CALL_LENGTH)}`);
    }
    if (error) screen.writeLine(paint("red", inert(error)));
  }

  /** @param written The text already written of each block. This method updates the array. */
  private showProse(blocks: readonly (Block | LiveBlock)[], written: string[]): void {
    for (const [index, { type, text }] of blocks.filter(isProse).entries()) {
      const more = inert(text.slice(written[index]?.length));
      if (written[index] === undefined) this.screen.endLine();
      if (more) this.screen.write(type === "thinking" ? paint(["dim", "italic"], more) : more);
      if (text.length >= (written[index]?.length ?? 0)) written[index] = text;
    }
  }
}

function isProse<Any extends Block | LiveBlock>(block: Any): block is Any & { text: string; full?: unknown } {
  return block.type === "text" || block.type === "thinking";
}

function lastLines(output: string, most = OUTPUT_LINES): string {
  const lines = inert(output).trimEnd().split("\n");
  const shown = lines.length > most ? ["…", ...lines.slice(-most)] : lines;
  return shown.map((line) => `  ${line}`).join("\n");
}
