/** The Markdown dialect of replies. The parser gets the text as it was written, and never a rewritten copy. */

import type { Root } from "mdast";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";
import remarkCjkFriendly from "remark-cjk-friendly/parseOnly";
import type { PluggableList, Processor } from "unified";
import { MATHS_TREE, mathsSyntax } from "./maths-syntax.ts";
import { closeOpenMarks, openCodeSyntax } from "./unfinished.ts";

export const PLUGINS: PluggableList = [[readReplies, { unfinished: false }], remarkCjkFriendly];
/** The plugins for a text that is still streaming. */
export const UNFINISHED_PLUGINS: PluggableList = [[readReplies, { unfinished: true }], remarkCjkFriendly];

/** Used instead of remark's GFM plugin, which would also add the code for writing Markdown to the bundle. */
function readReplies(this: Processor, { unfinished }: { unfinished: boolean }): void {
  let current = "";
  const source = (): string => current;
  this.data("micromarkExtensions", [
    // A single tilde means "about" or "to" far more often than it strikes out.
    gfm({ singleTilde: false }),
    mathsSyntax(source, unfinished),
    ...(unfinished ? [openCodeSyntax(source)] : []),
  ]);
  this.data("fromMarkdownExtensions", [gfmFromMarkdown(), MATHS_TREE]);

  const parse = this.parser;
  this.parser = (text, file) => {
    // The tokenizer does not count a byte order mark in its offsets.
    current = text.replace(/^\ufeff/, "");
    const tree = parse?.(text, file) as Root;
    if (unfinished) closeOpenMarks(tree, current);
    return tree;
  };
}
