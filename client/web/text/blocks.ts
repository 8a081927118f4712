/** Cuts a reply that is streaming, so that only its end is drawn again. */

import type { List, Nodes } from "mdast";
import remarkParse from "remark-parse";
import { unified } from "unified";
import { UNFINISHED_PLUGINS } from "./dialect.ts";

const parser = unified().use(remarkParse).use(UNFINISHED_PLUGINS).freeze();

/** A definition or a footnote is used from other blocks, so a text that has one is not cut. */
const DEFINITION = /^ {0,3}\[[^\]\n]{1,200}\]:/m;

/** A list that is longer than this is cut between its items. */
const LONG_LIST = 1500;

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
    // A half-written line can look like a new block and then join the previous one, so the last two blocks stay open.
    const starts = rest.includes("\n\n") || rest.length > LONG_LIST ? blockStarts(rest).slice(0, -1) : [];
    for (const [index, end] of starts.slice(1).entries()) {
      const block = rest.slice(index === 0 ? 0 : starts[index], end);
      this.settled.push(block);
      this.settledText += block;
    }
    return [...this.settled, text.slice(this.settledText.length)];
  }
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

/**
 * Where a long list can be cut. Each part of a numbered list counts from its first item's number, so a cut is made only
 * at an item whose written number is correct.
 */
function cutsIn(list: List, text: string): number[] {
  const cuts: number[] = [];
  for (const [index, item] of list.children.entries()) {
    const at = startOf(item);
    const countsOn = !list.ordered || Number.parseInt(text.slice(at, at + 16), 10) === (list.start ?? 1) + index;
    if (countsOn && at - (cuts.at(-1) ?? startOf(list)) > LONG_LIST / 3) cuts.push(at);
  }
  return (list.position?.end.offset ?? 0) - startOf(list) > LONG_LIST ? cuts : [];
}
