/** Reads the words in an item. */

import type { Item, Session } from "../../index.ts";

export interface Skill {
  name: string;
  /** What pi put in the place of the command. */
  expansion: string;
  /** What was typed after the command. */
  rest: string;
}

const SKILL_START = /^<skill name="([^"\n]+)" location="[^"\n]+">\n/;
const SKILL_END = /\n<\/skill>(?:\n\n|$)/;

export function textOf({ content }: Item): string {
  return content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
}

/** The skill that a prompt's text starts with. pi stores only the expansion of `/skill:name`. */
export function skillIn(text: string): Skill | undefined {
  const [start, name] = SKILL_START.exec(text) ?? [];
  if (start === undefined || name === undefined) return undefined;
  const body = text.slice(start.length);
  const end = SKILL_END.exec(body);
  // The end is missing when this is only the start of a long text.
  if (!end) return { name, expansion: body, rest: "" };
  return { name, expansion: body.slice(0, end.index), rest: body.slice(end.index + end[0].length) };
}

/**
 * A prompt as the person typed it.
 * @param text All of the item's text, if that has been fetched. The item itself holds only the start of a long one.
 */
export function typedText(item: Item, text = textOf(item)): string {
  const skill = skillIn(text);
  return skill ? `/skill:${skill.name} ${skill.rest}`.trimEnd() : text;
}

/** Like `typedText`, but fetches the rest of a long prompt or skill. */
export async function wholeTypedText(session: Session, item: Item): Promise<string> {
  const blocks = item.content.filter((block) => block.type === "text");
  const texts = await Promise.all(blocks.map((block) => session.fullText(block)));
  return typedText(item, texts.join("\n"));
}

/** What a notice says after the name of the person it is about, if it starts with that name. */
export function deedOf(notice: Item, text = textOf(notice)): string | undefined {
  const opening = notice.by && `${notice.by.name} `;
  return opening && text.startsWith(opening) ? text.slice(opening.length) : undefined;
}
