/** One reply of the model, sent to the editor piece by piece. */

import type { Block, LiveBlock } from "../../index.ts";
import type { Editor } from "./editor.ts";

const UPDATES = { text: "agent_message_chunk", thinking: "agent_thought_chunk" } as const;

type Prose = Record<keyof typeof UPDATES, string>;
type Blocks = readonly (Block | LiveBlock)[];

export class Reply {
  private sent: Prose = { text: "", thinking: "" };
  private messageId: string;

  constructor(
    readonly id: string,
    private readonly editor: Editor,
  ) {
    this.messageId = id;
  }

  /** Sends whatever `blocks` have beyond what was sent before. */
  extend(blocks: Blocks): void {
    for (const [type, soFar] of accumulate(blocks)) {
      const text = soFar.slice(this.sent[type].length);
      if (text === "") continue;
      this.sent[type] = soFar;
      this.editor.update({ sessionUpdate: UPDATES[type], messageId: this.messageId, content: { type: "text", text } });
    }
  }

  /** An extension can rewrite a reply as it ends. Text that was sent cannot be taken back, so the new text follows it. */
  finish(blocks: Blocks): void {
    const [, final = ""] = accumulate(blocks).findLast(([type]) => type === "text") ?? [];
    if (!final.startsWith(this.sent.text.trimEnd())) {
      this.editor.say("The reply was rewritten:");
      this.sent.text = "";
      this.messageId = `${this.id}-rewritten`;
    }
    this.extend(blocks);
  }
}

/** For each block of text or thinking, gives its type and all the text of that type up to the block's end. */
function accumulate(blocks: Blocks): [keyof Prose, string][] {
  const whole: Prose = { text: "", thinking: "" };
  const steps: [keyof Prose, string][] = [];
  for (const block of blocks) {
    if ((block.type !== "text" && block.type !== "thinking") || block.text === "") continue;
    whole[block.type] += whole[block.type] === "" ? block.text : `\n\n${block.text}`;
    steps.push([block.type, whole[block.type]]);
  }
  return steps;
}
