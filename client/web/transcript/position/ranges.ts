/** Finds a search's words among the elements of a row, and says where on the screen they are. */

import { findWords, type Span } from "../../text/words.ts";

/** Text that is not the item's own, or that is there only for screen readers. */
const UNSEARCHED = ".branches, .since, .tools, .more, .prompt > header, .card-heading small, .katex-mathml";

/** A word never spans two of these elements, though it may span two differently coloured tokens of code. */
const BLOCKS = "p, li, td, th, pre, div, header, h1, h2, h3, h4, h5, h6, .card-heading > *";

export interface FoundRanges {
  ranges: Range[];
  best: Range | undefined;
  score: number;
}

/** @param except A selector for more to leave out. */
export function findRanges(root: Element, query: string, except?: string): FoundRanges {
  const skipped = except ? `${UNSEARCHED}, ${except}` : UNSEARCHED;
  const nodes: { node: Node; start: number }[] = [];
  let text = "";
  let lastBlock: Element | null | undefined;
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    if (node.parentElement?.closest(skipped)) continue;
    const block = node.parentElement?.closest(BLOCKS);
    if (block !== lastBlock) text += "\n";
    lastBlock = block;
    nodes.push({ node, start: text.length });
    text += node.nodeValue;
  }

  const toRange = ({ start, end }: Span): Range => {
    const range = new Range();
    const first = nodes.findLast((one) => one.start <= start);
    const last = nodes.findLast((one) => one.start < end);
    if (first) range.setStart(first.node, start - first.start);
    if (last) range.setEnd(last.node, end - last.start);
    return range;
  };
  const { spans, best, score } = findWords(text, query);
  return { ranges: spans.map(toRange), best: best && toRange(best), score };
}

/** Scrolls the boxes inside the row, such as a long output's, so that the range is in view in them. */
export function reveal(range: Range, row: Element): void {
  for (const box of clippersOf(range, row)) {
    if (!/auto|scroll/.test(getComputedStyle(box).overflow)) continue;
    const [words, frame] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
    if (words.top < frame.top || words.bottom > frame.bottom) box.scrollTop += words.top - frame.top - frame.height / 2;
    if (words.left < frame.left || words.right > frame.right)
      box.scrollLeft += words.left - frame.left - frame.width / 3;
  }
}

/** The parts of the range that no box inside the row cuts off. */
export function boxesOf(range: Range, row: Element): DOMRect[] {
  const frames = clippersOf(range, row).map((box) => box.getBoundingClientRect());
  const boxes = new Map<string, DOMRect>();
  for (const rect of range.getClientRects()) {
    const all = [rect, ...frames];
    const left = Math.max(...all.map((one) => one.left));
    const top = Math.max(...all.map((one) => one.top));
    const width = Math.min(...all.map((one) => one.right)) - left;
    const height = Math.min(...all.map((one) => one.bottom)) - top;
    // An element that is wholly in the range is listed twice, as itself and as its text. The key removes the copy.
    if (width > 0 && height > 0) boxes.set(`${left} ${top}`, new DOMRect(left, top, width, height));
  }
  return [...boxes.values()];
}

/** The elements between the range and the row that hide what overflows them, the innermost first. */
function clippersOf(range: Range, row: Element): Element[] {
  const found: Element[] = [];
  for (let box = range.startContainer.parentElement; box && box !== row; box = box.parentElement) {
    if (getComputedStyle(box).overflow !== "visible") found.push(box);
  }
  return found;
}
