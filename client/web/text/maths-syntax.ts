/**
 * Adds maths to the Markdown tokenizer. The tokenizer never tries these rules inside code, so code cannot be mistaken
 * for maths.
 */

import type { Extension as TreeExtension } from "mdast-util-from-markdown";
import { markdownLineEnding } from "micromark-util-character";
import type { Construct, Effects, Extension, State, TokenizeContext } from "micromark-util-types";
import { endOfBlockFormula, endOfInlineFormula, LONGEST_FORMULA, withoutMarks } from "./formulas.ts";

declare module "micromark-util-types" {
  interface TokenTypeMap {
    inlineFormula: "inlineFormula";
    blockFormula: "blockFormula";
    formulaLine: "formulaLine";
  }
}

const DOLLAR = 36;
const BACKSLASH = 92;

/** @param source Gives the text that is being parsed, since the tokenizer itself cannot look ahead. */
export function mathsSyntax(source: () => string, unfinished: boolean): Extension {
  const inline: Construct = {
    tokenize(effects, ok, nok) {
      return (code) => {
        const end = endOfInlineFormula(source(), this.now().offset);
        if (end === undefined) return nok(code);
        effects.enter("inlineFormula");
        return readUpTo(end, this, effects, (next) => {
          // The paragraph or the table's cell ended first.
          if (this.now().offset < end) return nok(next);
          effects.exit("inlineFormula");
          return ok(next);
        })(code);
      };
    },
  };
  const block: Construct = {
    // A line of the formula that starts with a minus sign is not a list item.
    concrete: true,
    tokenize(effects, ok, nok) {
      return (code) => {
        const end = endOfBlockFormula(source(), this.now().offset, unfinished);
        if (end === undefined) return nok(code);
        if (this.interrupt) return mayBeInCodeSpan(this, source()) ? nok(code) : ok(code);
        effects.enter("blockFormula");
        const finish: State = (next) => {
          effects.exit("blockFormula");
          return ok(next);
        };
        return readUpTo(endOfLine(source(), end), this, effects, finish, SAME_CONTAINER)(code);
      };
    },
  };
  return { text: { [DOLLAR]: inline, [BACKSLASH]: inline }, flow: { [DOLLAR]: block, [BACKSLASH]: block } };
}

/** A formula becomes code of the language "math", as a fence of that name does. */
export const MATHS_TREE: TreeExtension = {
  enter: {
    inlineFormula(token) {
      const formula = this.sliceSerialize(token);
      const display = formula.startsWith("\\[") || (formula.startsWith("$$") && formula.includes("\n"));
      const hProperties = { className: [display ? "math-display" : "math-inline"] };
      this.enter({ type: "inlineCode", value: withoutMarks(formula), data: { hProperties } }, token);
    },
    blockFormula(token) {
      this.enter({ type: "code", lang: "math", value: withoutMarks(this.sliceSerialize(token).trimEnd()) }, token);
    },
  },
  exit: {
    inlineFormula(token) {
      this.exit(token);
    },
    blockFormula(token) {
      this.exit(token);
    },
  },
};

const NEXT_LINE: Construct = {
  partial: true,
  tokenize: (effects, ok) => (code) => {
    effects.enter("lineEnding");
    effects.consume(code);
    effects.exit("lineEnding");
    return ok;
  },
};

/** Refuses a line that has left the quote or the list item. */
const SAME_CONTAINER: Construct = {
  partial: true,
  tokenize(effects, ok, nok) {
    const decide: State = (code) => (this.parser.lazy[this.now().line] ? nok(code) : ok(code));
    return NEXT_LINE.tokenize.call(this, effects, decide, nok);
  },
};

/** Stops early where the text ends or `nextLine` refuses. The tokenizer needs each line ending as a token of its own. */
function readUpTo(end: number, context: TokenizeContext, effects: Effects, done: State, nextLine = NEXT_LINE): State {
  const between: State = (code) => {
    if (code === null || context.now().offset >= end) return done(code);
    if (markdownLineEnding(code)) return effects.attempt(nextLine, between, done)(code);
    effects.enter("formulaLine");
    return within(code);
  };
  const within: State = (code) => {
    if (code === null || markdownLineEnding(code) || context.now().offset >= end) {
      effects.exit("formulaLine");
      return between(code);
    }
    effects.consume(code);
    return within;
  };
  return between;
}

function endOfLine(source: string, offset: number): number {
  let end = offset;
  while (source[end] === " " || source[end] === "\t") end++;
  return end;
}

/** Blocks are found before spans, so a formula that ended the paragraph here would cut a span of code in two. */
function mayBeInCodeSpan(context: TokenizeContext, source: string): boolean {
  const here = context.now().offset;
  const recent = context.events.slice(-100);
  const start = recent.findLast(([, { type }]) => type === "content")?.[1].start.offset;
  if (start === undefined || here - start > LONGEST_FORMULA) return true;
  let open: string | undefined;
  for (const [ticks] of source.slice(start, here).matchAll(/`+/g)) {
    if (open === undefined) open = ticks;
    else if (open === ticks) open = undefined;
  }
  return open !== undefined;
}
