/** Tells a formula from prices, shell variables and escaped brackets. */

/** No search goes further than this, or past the next opening mark, so reading a text stays linear. */
export const LONGEST_FORMULA = 4000;

const SHORT = "{1,400}";
const LONG = `{1,${LONGEST_FORMULA}}?`;
/** A backslash takes the next character with it, so `\$` ends nothing, and `\\[2pt]` starts nothing. */
const IN_DOLLARS = String.raw`(?:[^$\\]|\\[^])`;
const IN_BRACKETS = String.raw`(?:[^\\]|\\[^[\]])`;
const IN_PARENTHESES = String.raw`(?:[^\\]|\\[^()])`;
const LINE_END = String.raw`(?=[ \t]*(?:[\r\n]|$))`;

/** A single dollar sign touches no word outside, and no space inside: "US$5", "$5 or $10", "$HOME/$USER". */
const DOLLAR = sticky(String.raw`(?<!\$)(?:(?<!\w)|(?=\$[_^]))\$(?!\s)(?:[^$\\\n]|\\.)${SHORT}(?<!\s)\$(?![\w{($])`);
const DOLLARS = sticky(String.raw`(?<!\$)\$\$${IN_DOLLARS}${LONG}\$\$`);
const PARENTHESES = sticky(String.raw`\\\(${IN_PARENTHESES}${LONG}\\\)`);
/** Markdown escapes plain brackets in the same way, as in "\[1\]". A formula has space inside them, or an operator. */
const BRACKETS = sticky(String.raw`(?<!\w)\\\[(?=\s|[^\\]{0,400}(?:[=^_+<>]|\\[a-zA-Z]))${IN_BRACKETS}${LONG}\\\]`);
/** Like a code fence, an opening mark on a line of its own need not be closed yet. */
const UNCLOSED = sticky(String.raw`(?:\$\$${LINE_END}${IN_DOLLARS}${LONG}|\\\[${LINE_END}${IN_BRACKETS}${LONG})\\?$`);

const AT_LINE_END = sticky(LINE_END);
/** Matches a possible start of code, or a URL. Both take precedence over maths. */
const CODE_OR_ADDRESS = /`|~~~|:\/\/|\n[ \t>]*\r?\n[ >]*(?: {4}|\t)/;
/** From one price to the next, as in "$10, or 5$" and "$5/US$ 6". */
const PRICES = /^\$\d[\d.,]*(?: [a-z]{2,} \d[\d.,]*|(?:\/|(?: [a-z]{2,})* \(?)(?:US|AU|CA|NZ|HK))\$$/;
/** From one quoted dollar sign to the next, as in `'^$' or '^$'` and `"$a" "$@"`. */
const QUOTED = /^\$+['"]|^\$[^\\]*(?:"|' ')[^\\]*$/;
/** Two mentions of the shell's `$$`, with plain words between them. */
const WORDS = /^\$\$(?=.*[a-z]{3})(?: [a-z]+,?)+ \$\$$/i;
const NOT_MATHS = [CODE_OR_ADDRESS, PRICES, QUOTED, WORDS];
const BLANK_LINE = /\n[ \t>]*\r?\n/;

/** Where the formula that starts at `start`, within a paragraph, ends. */
export function endOfInlineFormula(source: string, start: number): number | undefined {
  const formula = match([DOLLARS, DOLLAR, PARENTHESES, BRACKETS], source, start);
  return formula === undefined ? undefined : start + formula.length;
}

/** Like `endOfInlineFormula`, for a formula that is on lines of its own. */
export function endOfBlockFormula(source: string, start: number, unfinished: boolean): number | undefined {
  const formula = match([DOLLARS, BRACKETS, ...(unfinished ? [UNCLOSED] : [])], source, start);
  if (formula === undefined || !endsLine(source, start + formula.length)) return undefined;
  // Otherwise two paragraphs that each mention the shell's $$ would be one formula.
  if (BLANK_LINE.test(formula) && !endsLine(source, start + 2)) return undefined;
  return start + formula.length;
}

export function withoutMarks(formula: string): string {
  if (/^\$[^$]/.test(formula)) return formula.slice(1, -1);
  const closed = /(?:\$\$|\\[\])])$/.test(formula.slice(2));
  return formula.slice(2, closed ? -2 : undefined).trim();
}

function match(patterns: RegExp[], source: string, start: number): string | undefined {
  for (const pattern of patterns) {
    pattern.lastIndex = start;
    const found = pattern.exec(source)?.[0];
    if (found !== undefined) return NOT_MATHS.some((other) => other.test(found)) ? undefined : found;
  }
  return undefined;
}

function endsLine(source: string, offset: number): boolean {
  AT_LINE_END.lastIndex = offset;
  return AT_LINE_END.test(source);
}

function sticky(pattern: string): RegExp {
  return new RegExp(pattern, "y");
}
