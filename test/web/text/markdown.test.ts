import * as fc from "fast-check";
import { fromMarkdown } from "mdast-util-from-markdown";
import remarkParse from "remark-parse";
import { unified } from "unified";
import { expect, test } from "vitest";
import { Splitter } from "../../../client/web/text/blocks.ts";
import { PLUGINS, UNFINISHED_PLUGINS } from "../../../client/web/text/dialect.ts";
import { SOAKING } from "../../support/soak.ts";

const RUNS = SOAKING ? 750 : 200;
/** Fixed, so that a run fails only when the code has changed. */
const SEED = 1;

const finished = unified().use(remarkParse).use(PLUGINS).freeze();
const unfinished = unified().use(remarkParse).use(UNFINISHED_PLUGINS).freeze();

function kindOf(node) {
  if (node.lang === "math") return "display";
  return node.data?.hProperties?.className[0].replace("math-", "") ?? node.type;
}

/** The text that is shown, with whatever is not plain as kind«content». */
function outline(node) {
  const inner = node.value ?? node.children?.map(outline).join(node.type === "root" ? "¶" : "") ?? "";
  return ["root", "paragraph", "text"].includes(node.type) ? inner : `${kindOf(node)}«${inner}»`;
}

function codeIn(node) {
  return ["code", "inlineCode"].includes(kindOf(node)) ? [node.value] : (node.children?.flatMap(codeIn) ?? []);
}

test.each([
  "3~5 days and 10~20 people",
  "US$5/US$ 6",
  "$5/US$ 6",
  "From $5 to $10, or 5$ to 10$",
  "$HOME/$USER and $PATH:$(pwd)",
  "Pay $5 (US$) now",
  "grep '^$' and '^$'",
  'echo "$a" "$@"',
  "echo '$a' '$@'",
  'use "$" and "$" signs',
  "PID is $$ and again $$ here",
  "$$ is the shell's own id",
  "$$",
  "\ufdd0",
])("%j is shown as written", (text) => {
  expect(outline(finished.parse(text))).toBe(text);
});

test.each([
  ["~~x~~", "delete«x»"],
  ['$f\'(x)$ and "$x$" and $$ a b $$', 'inline«f\'(x)» and "inline«x»" and inline«a b»'],
  ["$x^2$, $$a*b*c$$ and \\( e^x \\)", "inline«x^2», inline«a*b*c» and inline«e^x»"],
  ["10$^3$ costs $\\$5$", "10inline«^3» costs inline«\\$5»"],
  ["\ufeffso $x$.", "so inline«x»."],
  ["so \\[x = 1\\] by \\[1\\]", "so display«x = 1» by [1]"],
  ["So:\n\\[\na\n- b \\\\[2pt]\n=\nc\n\\]\nDone", "So:¶display«a\n- b \\\\[2pt]\n=\nc»¶Done"],
  ["$$\r\na\r\n\r\nb\r\n$$ \r\nDone", "display«a\r\n\r\nb»¶Done"],
  ["$$\\begin{x}\n+ a\n\\end{x}$$", "display«\\begin{x}\n+ a\n\\end{x}»"],
  ["> $$\n> a\n> $$", "blockquote«display«a»»"],
  ["1. So\n   \\[\n   a\n   \\]\n2. b", "list«listItem«Sodisplay«a»»listItem«b»»"],
  ["> so \\(a\n> b\\) c", "blockquote«so inline«a\nb» c»"],
  ["|$a|b$|\n|-|-|\n|$c$|d|", "table«tableRow«tableCell«$a»tableCell«b$»»tableRow«tableCell«inline«c»»tableCell«d»»»"],
  ["$$ is one\n\nand so is $$", "$$ is one¶and so is $$"],
  ["~~~\nsed 's/\\(foo\\)/bar/' f\n~~~", "code«sed 's/\\(foo\\)/bar/' f»"],
  ["`a\n$$x$$\nb`", "inlineCode«a\n$$x$$\nb»"],
  ["\\\\(a\\\\) \\$b$", "\\(a\\) $b$"],
])("%j is read as %j", (text, expected) => {
  expect(outline(finished.parse(text))).toBe(expected);
});

test.each([
  ["a **b `c` *d", "a strong«b inlineCode«c» emphasis«d»»"],
  ["a ~~b", "a delete«b»"],
  ["run `a *b* \\(c\\) [d](e", "run inlineCode«a *b* \\(c\\) [d](e»"],
  ["see [the manual](https://exa", "see the manual"],
  ["a list\n-", "a list"],
  ["$$\na\n\n- b", "display«a\n\n- b»"],
  ["2*3, *.ts, 3~5, a[0 and <b", "2*3, *.ts, 3~5, a[0 and <b"],
  ["a \\*b", "a *b"],
  ["a `b\n\nc", "a `b¶c"],
])("while it streams, %j is read as %j", (text, expected) => {
  expect(outline(unfinished.parse(text))).toBe(expected);
});

const MARKS = [
  "$",
  "$$",
  "$x$",
  "\\(",
  "\\)",
  "\\[",
  "\\]",
  "*",
  "**",
  "_",
  "~",
  "~~",
  "[a](",
  "<b",
  "`",
  "```",
  "~~~",
];
const line = fc.array(fc.constantFrom(...MARKS, "x", " ", "\\", "\ufdd0"), { maxLength: 6 }).map((all) => all.join(""));
const lines = fc.array(fc.oneof(line, fc.constantFrom("$$", "\\[", "\\]", "$$x$$")), { minLength: 1, maxLength: 4 });

const fence = fc
  .tuple(fc.constantFrom("`", "~"), fc.integer({ min: 3, max: 7 }), fc.constantFrom("", "sh"), lines, fc.boolean())
  .map(([mark, length, language, body, closed]) => [
    mark.repeat(length) + language,
    ...body,
    ...(closed ? [mark.repeat(length)] : []),
  ]);
const indented = fc
  .tuple(fc.constantFrom("    ", "\t"), lines)
  .map(([indent, body]) => body.map((one) => indent + one));
const span = fc
  .tuple(
    fc.constantFrom("", "$5 ", "$", "\\( ", "**"),
    fc.integer({ min: 1, max: 4 }),
    lines,
    fc.constantFrom("", "$", "\\)"),
  )
  .map(([before, length, body, after]) => {
    const ticks = "`".repeat(length);
    return `so ${before}${ticks} ${body.join("\n")} ${ticks}${after}`.split("\n");
  });
const prose = fc.constantFrom(["It is $5."], ["$$ is an id"], ["so \\(x\\) and $y$"], ["so **open"]);
const CONTAINERS = [
  ["", ""],
  ["> ", "> "],
  ["- ", "  "],
  ["1. > ", "   > "],
];
const block = fc
  .tuple(fc.oneof(fence, indented, span, prose), fc.constantFrom(...CONTAINERS))
  .map(([rows, [first, later]]) => rows.map((row, index) => (index === 0 ? first : later) + row).join("\n"));

/** Where a block has broken out of its fence, its marks are prose, and a formula there rightly takes the lines after it. */
function hasFormulaLineInProse(node, text) {
  if (node.type !== "text" && node.type !== "html")
    return node.children?.some((child) => hasFormulaLineInProse(child, text));
  const { start, end } = node.position;
  const before = text.slice(text.lastIndexOf("\n", start.offset) + 1, start.offset);
  return /^[-\s>1.]*(\$\$(?! is)|\\\[)/m.test(before + text.slice(start.offset, end.offset));
}

const reply = fc
  .array(block, { minLength: 1, maxLength: 5 })
  .map((blocks) => blocks.join("\n\n"))
  .filter((text) => !hasFormulaLineInProse(fromMarkdown(text), text));

test("every form of code holds exactly what plain CommonMark finds in it", async () => {
  const property = fc.property(reply, (text) => {
    expect(codeIn(finished.parse(text))).toEqual(codeIn(fromMarkdown(text)));
  });
  await fc.assert(property, { numRuns: RUNS, seed: SEED });
});

test("and so it does while it streams, wherever the text is cut", async () => {
  const property = fc.property(reply, fc.integer({ min: 3, max: 30 }), (text, step) => {
    const splitter = new Splitter();
    for (let end = step; end < text.length + step; end += step) {
      const written = text.slice(0, end);
      const plain = fromMarkdown(written);
      if (hasFormulaLineInProse(plain, written)) continue;
      const blocks = splitter.split(written);
      const open = blocks.pop();
      const settled = blocks.flatMap((one) => codeIn(finished.parse(one)));
      // An unclosed fence in a list keeps the blank line at which the text was cut.
      const trimmed = (all) => all.map((code) => code.replace(/\n+$/, ""));
      expect(trimmed([...settled, ...codeIn(finished.parse(open))])).toEqual(trimmed(codeIn(plain)));

      const live = codeIn(unfinished.parse(open));
      const closed = codeIn(finished.parse(open));
      if (live.join("\0") === closed.join("\0")) continue;
      // The only difference allowed is a span that is still open, which holds the end of the text as it was written.
      const openSpan = live.pop();
      expect(live).toEqual(closed.slice(0, live.length));
      const withoutPrefixes = (code) => code.replace(/[\s>]/g, "");
      expect(withoutPrefixes(open).endsWith(`\`${withoutPrefixes(openSpan)}`)).toBe(true);
    }
  });
  await fc.assert(property, { numRuns: RUNS / 5, seed: SEED });
});
