/**
 * Sends a session's conversation to the editor. ACP can only add to a conversation, so this remembers what it has sent
 * and sends only the rest. That is why a snapshot after a lost connection repeats nothing.
 */

import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { Item, Session, View } from "../../index.ts";
import { isUnbroken, untilView } from "../waiting.ts";
import { fenced, toContent } from "./content.ts";
import type { Editor } from "./editor.ts";
import { Reply } from "./reply.ts";
import type { ToolCalls } from "./tool-calls.ts";
import type { Turns } from "./turns.ts";

type ItemOf<Kind extends Item["kind"]> = Extract<Item, { kind: Kind }>;

/** The editor shows the outcome of a question on the question's own tool call. */
const ANSWER_NOTICES = ["allowed", "denied", "answered"];

export class Transcript {
  private readonly sent = new Set<string>();
  /** In a resumed session, the editor also has the items from before this time, which were never loaded here. */
  private skippedBefore = 0;
  private head: string | null = null;
  /** The reply that is being streamed. */
  private reply: Reply | undefined;

  constructor(
    private readonly session: Session,
    private readonly editor: Editor,
    private readonly calls: ToolCalls,
    private readonly turns: Turns,
  ) {}

  /** Resolves with a view that has every item that is still to be sent, fetching older pages if it must. */
  async readyView(): Promise<View> {
    for (;;) {
      await untilView(this.session, isUnbroken);
      const { view } = this.session;
      if (!isUnbroken(view)) continue;
      if (!view.hasOlder || view.items.findLast((item) => this.editorHas(item))) return view;
      await this.session.loadOlder();
    }
  }

  /** Treats the finished items as sent. */
  async skipHistory(): Promise<void> {
    await untilView(this.session, isUnbroken);
    const { items, head } = this.session.view;
    for (const { id } of items) this.sent.add(id);
    this.skippedBefore = items[0]?.time ?? 0;
    this.head = head;
  }

  async send(view: View): Promise<void> {
    const known = view.items.findLastIndex((item) => this.editorHas(item));
    if ((view.items[known]?.id ?? null) !== this.head) {
      this.editor.say("The session has moved to another branch. Reopen it to see only that branch.");
    }
    this.head = view.head;
    for (const item of view.items.slice(known + 1)) {
      this.sent.add(item.id);
      await this.sendItem(item);
      await this.editor.written;
    }

    const live = view.live.find((item) => item.kind === "assistant");
    if (live) this.replyFor(live.id).extend(live.content);
    this.calls.showProgress(view);
  }

  private editorHas({ id, time }: Item): boolean {
    return this.sent.has(id) || time < this.skippedBefore;
  }

  private replyFor(id: string): Reply {
    if (this.reply?.id !== id) this.reply = new Reply(id, this.editor);
    return this.reply;
  }

  private async sendItem(item: Item): Promise<void> {
    switch (item.kind) {
      case "user":
        return this.sendPrompt(item);
      case "assistant":
        return this.sendReply(await this.whole(item));
      case "tool":
        return this.calls.finish(item);
      case "shell":
        return this.sendShell(item);
      case "summary":
        return this.editor.say("What came before was summarised.", item.id);
      case "notice":
        return this.sendNotice(item);
      case "custom":
        return this.sendText(item);
    }
  }

  private async sendPrompt(item: ItemOf<"user">): Promise<void> {
    if (await this.turns.sent(item)) return;
    const blocks: ContentBlock[] = await toContent((await this.whole(item)).content, this.session);
    // An editor takes every prompt for its user's, so a guest's prompt needs a name.
    if (item.by && item.by.role !== "owner") blocks.unshift({ type: "text", text: `${item.by.name}: ` });
    for (const content of blocks)
      this.editor.update({ sessionUpdate: "user_message_chunk", messageId: item.id, content });
  }

  private async sendReply(item: ItemOf<"assistant">): Promise<void> {
    this.replyFor(item.replaces ?? item.id).finish(item.content);
    // The failure of the editor's own turn is reported in the turn's response.
    if (item.stopReason === "error" && !this.turns.leading) {
      this.editor.say(`The model failed: ${item.error ?? "it gave no reason"}`);
    }
    // pi does not run the calls of a reply that broke off.
    if (item.stopReason === "error" || item.stopReason === "aborted") return;
    for (const block of item.content) {
      if (block.type === "toolCall") await this.calls.announce(block);
    }
  }

  private async sendShell(item: ItemOf<"shell">): Promise<void> {
    const [command = "", output = ""] = await this.textsOf(item);
    this.editor.update({
      sessionUpdate: "tool_call",
      toolCallId: item.id,
      title: command,
      kind: "execute",
      status: item.exitCode === 0 ? "completed" : "failed",
      content: [{ type: "content", content: { type: "text", text: fenced(output) } }],
    });
  }

  private async sendNotice(item: ItemOf<"notice">): Promise<void> {
    if (ANSWER_NOTICES.includes(item.code) || (await this.turns.sent(item))) return;
    // The person who cancelled in the editor does not need to be told.
    if (item.code === "aborted" && this.turns.cancelling) return;
    await this.sendText(item);
  }

  private async sendText(item: Item): Promise<void> {
    const text = (await this.textsOf(item)).join("\n\n");
    if (text !== "") this.editor.say(text, item.id);
  }

  private textsOf({ content }: Item): Promise<string[]> {
    return Promise.all(content.flatMap((block) => (block.type === "text" ? this.session.fullText(block) : [])));
  }

  /** A long prompt or reply is in the view before the library has fetched all of its text. */
  private async whole<Kind extends Item>(item: Kind): Promise<Kind> {
    const cut = item.content.some((block) => (block.type === "text" || block.type === "thinking") && block.full);
    if (!cut && !item.more) return item;
    return (await this.session.history(item.id)).at(-1) as Kind;
  }
}
