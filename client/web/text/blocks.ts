/** Prepares a reply's Markdown, and cuts one that is streaming so that only its end is drawn again. */

import type { List, Nodes, Root } from "mdast";
import remarkGfm from "remark-gfm";
import remarkMath from "remark-math";
import remarkParse from "remark-parse";
import { type PluggableList, unified } from "unified";

export const PLUGINS: PluggableList = [remarkGfm, remarkMath, keepPrices];

const parser = unified().use(remarkParse).use(PLUGINS).freeze();

/** A definition or a footnote is used from other blocks, so a text that has one is not cut. */
const DEFINITION = /^ {0,3}\[[^\]\n]{1,200}\]:/m;

/** A list that is longer than this is cut between its items. */
const LONG_LIST = 1500;

const CODE = /```[\s\S]*?(?:```|(?![\s\S]))|`[^`\n]*`/;
const DISPLAY_MATHS = /^\\\[\s([^`$]{1,4000}?)\s\\\]$/;
const INLINE_MATHS = /\\\(([^`$\n]{1,400}?)\\\)/;
const CODE_OR_BRACKET_MATHS = new RegExp(
  [CODE, DISPLAY_MATHS, INLINE_MATHS].map(({ source }) => source).join("|"),
  "gm",
);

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
  return text.replace(CODE_OR_BRACKET_MATHS, (whole, display?: string, inline?: string) => {
    if (display) return `$$\n${display}\n$$`;
    return inline ? `$${inline.trim()}$` : whole;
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

/** In "$5 or $10" and "$HOME/$USER" there is no maths: it does not touch a space inside, or a word after its end. */
function keepPrices(): (tree: Root, file: { toString(): string }) => void {
  return (tree, file) => {
    const source = String(file);
    const visit = (node: Nodes): void => {
      if ("children" in node) node.children.forEach(visit);
      if (node.type !== "inlineMath") return;
      const { start, end } = node.position ?? {};
      const written = source.slice(start?.offset, end?.offset);
      const follows = source.charAt(end?.offset ?? 0);
      if (written.startsWith("$$") || !(/^\$\s|\s\$$/.test(written) || /[\w{(]/.test(follows))) return;
      Object.assign(node, { type: "text", value: written, data: undefined });
    };
    visit(tree);
  };
}
