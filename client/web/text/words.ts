/**
 * Finds the words of a search in a text, by the same rules as the server's index. The server does not report where the
 * words are.
 */

export interface Span {
  start: number;
  end: number;
}

export interface Found {
  /** In the order of the text. */
  spans: Span[];
  /** The first use of the rarest phrase, which says the most about why the text was found. */
  best: Span | undefined;
  /** From 0 when no phrase occurs, to 1 when all do as whole words. */
  score: number;
}

/** More marks than this help nobody, and each costs a layout query. */
const SPANS_PER_PHRASE = 100;

/** Scripts that put no space between words. Each of their characters counts as a word. */
const UNSPACED = "[\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Hangul}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}]";
const LETTER = `(?:(?!${UNSPACED})[\\p{L}\\p{N}])`;
const WORD = new RegExp(`${LETTER}+|[\\p{L}\\p{N}]`, "gu");
const BETWEEN_WORDS = "[^\\p{L}\\p{N}]{0,40}";
/** Anywhere but between two letters of one word. */
const WORD_EDGE = `(?!(?<=${LETTER})${LETTER})`;

export function findWords(text: string, query: string): Found {
  const phrases = phrasesOf(query);
  const { plain, origins } = withoutAccents(text);
  const find = (pattern: string): Span[] => {
    const spans: Span[] = [];
    for (const { index, 0: words } of plain.matchAll(new RegExp(pattern, "giu"))) {
      const end = index + words.length;
      spans.push({ start: origins?.[index] ?? index, end: origins?.[end] ?? end });
      if (spans.length === SPANS_PER_PHRASE) break;
    }
    return spans;
  };

  let points = 0;
  const uses = phrases.map((phrase, index) => {
    const whole = find(WORD_EDGE + phrase + WORD_EDGE);
    // The last word may be the start of a longer one.
    const spans = whole.length === 0 && index === phrases.length - 1 ? find(WORD_EDGE + phrase) : whole;
    if (spans.length > 0) points += spans === whole ? 1 : 0.5;
    return spans;
  });
  const [rarest] = uses.filter((spans) => spans.length > 0).sort((a, b) => a.length - b.length);
  const spans = uses.flat().sort((a, b) => a.start - b.start);
  return { spans, best: rarest?.[0], score: points / Math.max(1, phrases.length) };
}

/** A pattern for each word, and for whatever is between quotation marks. */
function phrasesOf(query: string): string[] {
  const typed = [...query.matchAll(/["“]([^"“”]*)["”]|\S+/g)].map(([word, quoted]) => quoted ?? word);
  return typed.flatMap(
    (phrase) =>
      withoutAccents(phrase)
        .plain.match(WORD)
        ?.join(WORD_EDGE + BETWEEN_WORDS) ?? [],
  );
}

/** `origins` gives the place in `text` of each place in `plain`, and is absent if the two are the same. */
function withoutAccents(text: string): { plain: string; origins?: number[] } {
  if (!/\P{ASCII}/u.test(text)) return { plain: text };
  let plain = "";
  const origins: number[] = [];
  let origin = 0;
  for (const character of text) {
    plain += character <= "~" ? character : character.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
    while (origins.length < plain.length) origins.push(origin);
    origin += character.length;
  }
  origins.push(origin);
  return { plain, origins };
}
