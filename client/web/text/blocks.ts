/** Prepares a reply's Markdown, and cuts one that is streaming so that only its end is drawn again. */

import type { List, Nodes, Root } from "mdast";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { mathFromMarkdown } from "mdast-util-math";
import { gfm } from "micromark-extension-gfm";
import { math } from "micromark-extension-math";
import remarkCjkFriendly from "remark-cjk-friendly/parseOnly";
import remarkParse from "remark-parse";
import { type PluggableList, type Processor, unified } from "unified";

export const PLUGINS: PluggableList = [readGfmAndMaths, remarkCjkFriendly, restoreDollars];

const parser = unified().use(remarkParse).use(PLUGINS).freeze();

/** A definition or a footnote is used from other blocks, so a text that has one is not cut. */
const DEFINITION = /^ {0,3}\[[^\]\n]{1,200}\]:/m;

/** A list that is longer than this is cut between its items. */
const LONG_LIST = 1500;

const CODE = /```[\s\S]*?(?:```|(?![\s\S]))|`[^`\n]*`/;
const DISPLAY_MATHS = /^\\\[\s([^`$]{1,4000}?)\s\\\]$/;
const INLINE_MATHS = /\\\(([^`$\n]{1,400}?)\\\)/;
/** In "$5 or $10" and "$HOME/$USER" there is no maths: it does not touch a space inside, or a word after its end. */
const DOLLAR_MATHS = /\\\$|\$\$[^$`]{0,4000}\$\$|\$\$|\$(?!\s)[^$`\n]{1,400}(?<!\s)\$(?![\w{(])/;
const SPANS = new RegExp(
  [CODE, DISPLAY_MATHS, INLINE_MATHS, DOLLAR_MATHS, /\$/].map(({ source }) => source).join("|"),
  "gm",
);

/** Stands in for a dollar sign while the text is parsed. Unicode keeps this code point for such uses. */
const PLAIN_DOLLAR = "\ufdd0";

export class Splitter {
  /** Blocks that further text cannot change. */
  private settled: string[] = [];
  private settledText = "";

  /** How much of `text` would be parsed again. */
  openLength(text: string): number {
    return text.length - this.settledText.length;
  }

  split(text: string): string[] {
    if (!text.startsWith(this.settledText)) [this.settled, this.settledText] = [[], ""];
    if (DEFINITION.test(text)) return [text];

    const rest = text.slice(this.settledText.length);
    // A line that is half written can look like a new block and then join the one before, so two stay open.
    const starts = rest.includes("\n\n") || rest.length > LONG_LIST ? blockStarts(rest).slice(0, -1) : [];
    for (const [index, end] of starts.slice(1).entries()) {
      const block = rest.slice(index === 0 ? 0 : starts[index], end);
      this.settled.push(block);
      this.settledText += block;
    }
    return [...this.settled, text.slice(this.settledText.length)];
  }
}

/** Many models write maths between backslashed brackets, which Markdown would take for escapes. */
export function withDollarMaths(text: string): string {
  return text.replace(SPANS, (whole, display?: string, inline?: string) => {
    if (display) return `$$\n${display}\n$$`;
    if (inline) return `$${inline.trim()}$`;
    return whole === "$" ? PLAIN_DOLLAR : whole;
  });
}

function blockStarts(text: string): number[] {
  return parser
    .parse(text)
    .children.flatMap((block) => [startOf(block), ...(block.type === "list" ? cutsIn(block, text) : [])]);
}

function startOf({ position }: Nodes): number {
  const { offset = 0, column = 1 } = position?.start ?? {};
  return offset - (column - 1);
}

/** A part of a numbered list counts from its first item's number, so that must be the right one. */
function cutsIn(list: List, text: string): number[] {
  const cuts: number[] = [];
  for (const [index, item] of list.children.entries()) {
    const at = startOf(item);
    const countsOn = !list.ordered || Number.parseInt(text.slice(at, at + 16), 10) === (list.start ?? 1) + index;
    if (countsOn && at - (cuts.at(-1) ?? startOf(list)) > LONG_LIST / 3) cuts.push(at);
  }
  return (list.position?.end.offset ?? 0) - startOf(list) > LONG_LIST ? cuts : [];
}

/** remark's own plugins for these would bring the code that writes Markdown into the page too. */
function readGfmAndMaths(this: Processor): void {
  this.data("micromarkExtensions", [gfm(), math()]);
  this.data("fromMarkdownExtensions", [gfmFromMarkdown(), mathFromMarkdown()]);
}

function restoreDollars(): (tree: Root) => void {
  const restore = (text: string): string => text.replaceAll(PLAIN_DOLLAR, "$");
  const visit = (node: Nodes): void => {
    if ("children" in node) node.children.forEach(visit);
    if ("value" in node) node.value = restore(node.value);
    if ("url" in node) node.url = restore(node.url);
    if ("alt" in node) node.alt &&= restore(node.alt);
  };
  return visit;
}
