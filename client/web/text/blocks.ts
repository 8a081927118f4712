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
const LIST_PART = LONG_LIST / 3;

/**
 * A blank line, and enough of the next line to tell whether it starts a block. Half a line can look like a new block
 * and then join the previous one, as "2" does when it becomes the item "2.", but not if it starts with a letter.
 */
const LIKELY_START = /\n\r?\n(?:\p{L}|.+\r?\n)/gu;

export class Splitter {
  /** Blocks that further text cannot change. */
  private settled: string[] = [];
  private settledText = "";
  /** How far the text has been searched for cuts. */
  private searched = 0;

  /** How much of `text` would be parsed again. */
  openLength(text: string): number {
    return text.length - this.settledText.length;
  }

  split(text: string): string[] {
    if (!text.startsWith(this.settledText)) [this.settled, this.settledText, this.searched] = [[], "", 0];
    const rest = text.slice(this.settledText.length);
    if (DEFINITION.test(rest)) return [text];

    const starts = this.search(rest);
    for (const [index, end] of starts.slice(1).entries()) {
      const block = rest.slice(index === 0 ? 0 : starts[index], end);
      this.settled.push(block);
      this.settledText += block;
    }
    return [...this.settled, text.slice(this.settledText.length)];
  }

  /** Finds the starts of blocks that are certain. That costs a parse, so it waits until there may be a new one. */
  private search(rest: string): number[] {
    const offset = this.settledText.length;
    const likely = [...rest.matchAll(LIKELY_START)].at(-1);
    const end = likely ? likely.index + likely[0].length : 0;
    if (offset + end > this.searched) {
      this.searched = offset + end;
      return blockStarts(rest.slice(0, end));
    }
    if (rest.length > LONG_LIST && offset + rest.length > this.searched + LIST_PART) {
      this.searched = offset + rest.length;
      // The last block may be a half-written line.
      return blockStarts(rest).slice(0, -1);
    }
    return [];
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
    if (countsOn && at - (cuts.at(-1) ?? startOf(list)) > LIST_PART) cuts.push(at);
  }
  return (list.position?.end.offset ?? 0) - startOf(list) > LONG_LIST ? cuts : [];
}
