/** The tools that every conversation has. */

import Type, { type Static, type TObject, type TProperties } from "typebox";
import { decodeText } from "../../../protocol/text.ts";
import type { ToolDefinition } from "../../agent/setup/options.ts";
import { wholeValue } from "../../session/index.ts";
import { CHAT_LIMITS, checkFeatures } from "../incoming.ts";
import { listOf, Refusal } from "./memory.ts";
import { describe } from "./prompts.ts";
import type { ToolContext } from "./tool-context.ts";

export const STAY_SILENT = "stay_silent";

const RECALLED = 20;
const SHOWN_FILE_BYTES = 50 * 1024;
const TEXT_FILE = /^text\/|[/+](json|xml|yaml|javascript)\b/i;

type Result = Awaited<ReturnType<ToolDefinition["execute"]>>;

const id = Type.String();
const text = Type.String();

export const CHAT_TOOLS = {
  remember: tool(
    "Keep a fact for later: about the person who is speaking, or about this chat.",
    { text, about: Type.Enum(["person", "chat"]) },
    async (context, fact) => {
      const made = await context.edit((draft) =>
        context.notes("memory", draft.chat).add(draft, fact.text, fact.about === "person"),
      );
      return `Remembered as ${made}.`;
    },
  ),
  recall: tool(
    "Search the facts about the person who is speaking and about this chat. An empty query gives the newest.",
    { query: text },
    async (context, { query }) => {
      const words = [
        ...new Intl.Segmenter(undefined, { granularity: "word" }).segment(query.slice(0, 500).toLowerCase()),
      ];
      const wanted = words.filter(({ isWordLike }) => isWordLike).map(({ segment }) => segment);
      const facts = await context.notes("memory", await context.chat()).visible();
      const scored = facts.map((fact) => ({
        fact,
        hits: wanted.filter((word) => fact.value.text.toLowerCase().includes(word)).length,
      }));
      const found = scored.filter(({ hits }) => hits > 0 || wanted.length === 0).sort((a, b) => b.hits - a.hits);
      return listOf(found.slice(0, RECALLED).map(({ fact }) => fact)) || "Nothing was found.";
    },
  ),
  correct_memory: tool("Replace the text of a fact.", { id, text }, async (context, fact) => {
    await context.edit((draft) => context.notes("memory", draft.chat).change(draft, fact.id, fact.text));
    return "Corrected.";
  }),
  forget: tool("Remove a fact.", { id }, async (context, fact) => {
    await context.edit(async (draft) => {
      const notes = context.notes("memory", draft.chat);
      notes.remove(draft, await notes.find(fact.id));
    });
    return "Forgotten.";
  }),

  view_attachment: tool("Look at an image or a text file from the chat.", { id }, async (context, wanted) => {
    const part = await context.attachment(wanted.id);
    if (!("media" in part)) return describe(part);
    if (part.type === "image" || /^image\//i.test(part.mimeType)) {
      const { toPicture } = await import("../../agent/transcript/images.ts");
      const picture = await toPicture(await wholeValue(context.store, context.session, part.media));
      if (picture) return { content: [picture], details: {} };
    }
    if (!TEXT_FILE.test(part.mimeType))
      return `${describe(part)} It has ${part.media.bytes} bytes, in a form that you cannot open.`;
    const start = await wholeValue(context.store, context.session, {
      ...part.media,
      bytes: Math.min(part.media.bytes, SHOWN_FILE_BYTES),
    });
    return (
      decodeText(start.subarray(0, SHOWN_FILE_BYTES)) +
      (part.media.bytes > SHOWN_FILE_BYTES ? "\n[The rest is left out.]" : "")
    );
  }),
  attach_to_reply: tool(
    "Send an attachment, from the chat or from a tool's result, with your final message.",
    { id },
    async (context, wanted) => {
      const part = await context.attachment(wanted.id);
      if (context.plugin) checkFeatures(context.plugin, "send", { text: "", parts: [part] });
      await context.edit(({ chat }) => {
        if (!chat.turn) throw new Refusal("This reply goes to your owner, not to the chat.");
        const attachments = [...new Set([...(chat.turn.attachments ?? []), part.attachment])];
        if (attachments.length > CHAT_LIMITS.parts)
          throw new Refusal(`A reply can have ${CHAT_LIMITS.parts} attachments.`);
        chat.turn = { ...chat.turn, attachments };
      });
      return "It will be sent with your final message.";
    },
  ),

  [STAY_SILENT]: tool(
    "End your turn without sending anything, when the last message was not for you.",
    {},
    async (context) => {
      if ((await context.chat()).turn?.addressed !== false)
        throw new Refusal("You were spoken to directly, so answer.");
      return { content: [{ type: "text", text: "Nothing is sent." }], details: {}, terminate: true };
    },
  ),
  say_in_chat: tool(
    "Send a message to the chat because your owner asks for that.",
    { text },
    async (context, message) => {
      await context.edit((draft) => {
        if (draft.chat.turn) throw new Refusal("Your final message goes to the chat already. Put it there.");
        if (message.text.trim() === "") throw new Refusal("The message is empty.");
        draft.reply(message.text, undefined);
      });
      return "It is on its way.";
    },
  ),
};

export function chatTools(context: ToolContext): ToolDefinition[] {
  return Object.entries(CHAT_TOOLS).map(([name, define]) => define(name, context));
}

function tool<Fields extends TProperties>(
  description: string,
  fields: Fields,
  run: (context: ToolContext, input: Static<TObject<Fields>>) => Promise<string | Result>,
): (name: string, context: ToolContext) => ToolDefinition {
  return (name, context) => ({
    name,
    label: name,
    description,
    parameters: Type.Object(fields),
    async execute(_, input) {
      const result = await run(context, input as Static<TObject<Fields>>);
      return typeof result === "string" ? { content: [{ type: "text", text: result }], details: {} } : result;
    },
  });
}
