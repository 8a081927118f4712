/** Draws the end of a text that is still streaming as it will probably look, so that no raw marks flash by. */

import type { Heading, Nodes, Paragraph, PhrasingContent, Root, TableCell } from "mdast";
import { markdownLineEnding } from "micromark-util-character";
import type { Construct, Extension, State } from "micromark-util-types";

const BACKTICK = 96;

/** Marks that the parser found no partner for. A single star must start a word, unlike those of "*.ts" and "2*3". */
const OPENING_MARK = /(?<![\w*~])(?:(?:\*{2,3}|~~)(?![\s*~])|\*(?=\p{L}|$))/u;
/** Emphasis is not nested deeper than this in practice, and each level costs a pass over the paragraph. */
const MOST_OPEN_MARKS = 3;
/** The first characters of a list item or a rule, which would turn the line above into a heading. */
const SHORT_UNDERLINE = /\n[ \t>]*(?:-{1,2}|={1,2}) ?$/;

/** A span of code that is still open runs to the end of the text, so what is in it is never read as Markdown. */
export function openCodeSyntax(source: () => string): Extension {
  const openCode: Construct = {
    add: "after",
    // Like a closed span, an open span never starts in the middle of a run of backticks.
    previous(code) {
      return code !== BACKTICK || this.events.at(-1)?.[1].type === "characterEscape";
    },
    tokenize(effects, ok, nok) {
      const opening: State = (code) => {
        if (code !== BACKTICK) {
          effects.exit("codeTextSequence");
          return between(code);
        }
        effects.consume(code);
        return opening;
      };
      const between: State = (code) => {
        if (code === null) {
          if (this.now().offset < source().trimEnd().length) return nok(code);
          effects.exit("codeText");
          return ok(code);
        }
        if (!markdownLineEnding(code)) {
          effects.enter("codeTextData");
          return within(code);
        }
        effects.enter("lineEnding");
        effects.consume(code);
        effects.exit("lineEnding");
        return between;
      };
      const within: State = (code) => {
        if (code === null || markdownLineEnding(code)) {
          effects.exit("codeTextData");
          return between(code);
        }
        effects.consume(code);
        return within;
      };
      return (code) => {
        effects.enter("codeText");
        effects.enter("codeTextSequence");
        return opening(code);
      };
    },
  };
  return { text: { [BACKTICK]: openCode } };
}

/** Changes only the plain text of the last paragraph, heading or cell. */
export function closeOpenMarks(tree: Root, source: string): void {
  const last = lastTextBlock(tree);
  if (!last || /\n\s*\n/.test(source.slice(source.trimEnd().length))) return;
  if (last.type === "heading" && SHORT_UNDERLINE.test(source.slice(-80))) Object.assign(last, { type: "paragraph" });
  // In the tree an escaped mark looks like any other.
  if (/\\[*~[\]]/.test(source.slice(last.position?.start.offset))) return;
  last.children = withClosedEmphasis(withoutOpenAddress(last.children), MOST_OPEN_MARKS);
}

function lastTextBlock(node: Nodes): Paragraph | Heading | TableCell | undefined {
  if (node.type === "paragraph" || node.type === "heading" || node.type === "tableCell") return node;
  const child = "children" in node ? node.children.at(-1) : undefined;
  return child && lastTextBlock(child);
}

/** Shows only the label of an unfinished link, such as "[the manual](https://exa". */
function withoutOpenAddress(nodes: PhrasingContent[]): PhrasingContent[] {
  // The parser turns the unfinished address into a link node of its own, so look at the node before that.
  const index = nodes.at(-1)?.type === "link" ? nodes.length - 2 : nodes.length - 1;
  const node = nodes[index];
  if (node?.type !== "text") return nodes;
  const labelEnd = node.value.lastIndexOf("](");
  const labelStart = node.value.lastIndexOf("[", labelEnd);
  if (labelEnd < 0 || labelStart < 0 || /[\s)]/.test(node.value.slice(labelEnd))) return nodes;
  const value = node.value.slice(0, labelStart) + node.value.slice(labelStart + 1, labelEnd);
  return [...nodes.slice(0, index), { type: "text", value }];
}

function withClosedEmphasis(nodes: PhrasingContent[], levels: number): PhrasingContent[] {
  if (levels === 0) return nodes;
  for (const [index, node] of nodes.entries()) {
    const found = node.type === "text" && OPENING_MARK.exec(node.value);
    if (!found) continue;
    const [mark] = found;
    const before: PhrasingContent = { type: "text", value: found.input.slice(0, found.index) };
    const after: PhrasingContent = { type: "text", value: found.input.slice(found.index + mark.length) };
    const children = withClosedEmphasis([after, ...nodes.slice(index + 1)], levels - 1);
    const type = mark === "~~" ? "delete" : mark === "*" ? "emphasis" : "strong";
    return [...nodes.slice(0, index), before, { type, children }];
  }
  return nodes;
}
