/** Finds a search's phrases in decomposed text, as the index does: as whole words, and with any accents. */

import { LIMITS } from "../../../protocol/limits.ts";
import { normalize } from "../../../protocol/text.ts";
import { UNSPACED } from "../../common/unspaced.ts";

/** A letter or digit that forms one word with its neighbours. */
const JOINING = `[[\\p{L}\\p{N}]--${UNSPACED.source}]`;

/** It is kept out of the phrases' own pattern, where each copy would take milliseconds to compile. */
const INSIDE_WORD = new RegExp(`(?<=${JOINING}\\p{M}*)\\p{M}*${JOINING}`, "vy");

export class PhraseFinder {
  /** Its group holds the phrases that more letters may follow. */
  private readonly pattern: RegExp;

  /** @param prefix The last word may be the start of a longer one. */
  constructor(phrases: string[], prefix: boolean) {
    // One character can decompose into many letters, and each letter makes the pattern slower.
    const share = Math.max(Math.ceil(LIMITS.queryLength / phrases.length), 20);
    const [whole, starts]: [string[], string[]] = [[], []];
    for (const [index, phrase] of phrases.entries()) {
      const letters = normalize(phrase, "NFKD").replace(/\p{M}/gu, "");
      const isStart = letters.length > share || (prefix && index === phrases.length - 1);
      (isStart ? starts : whole).push(sourceFor(letters.slice(0, share)));
    }
    // The longest comes first, so that "cat" does not keep "cats" from being tried.
    whole.sort((a, b) => b.length - a.length);
    const alternatives = starts.length > 0 ? [`(${starts.join("|")})`, ...whole] : whole;
    this.pattern = new RegExp(alternatives.join("|"), "giu");
  }

  /** Where the first of the phrases begins, or -1. */
  indexIn(text: string): number {
    for (const { 0: found, 1: start, index } of text.matchAll(this.pattern)) {
      const endsWell = start !== undefined || !isInsideWord(text, index + found.length);
      if (endsWell && !isInsideWord(text, index)) return index;
    }
    return -1;
  }
}

function sourceFor(letters: string): string {
  const words = letters.match(/[\p{L}\p{N}]+/gu) ?? [];
  return words.map((word) => [...word].join("\\p{M}*")).join("[^\\p{L}\\p{N}]{1,8}");
}

function isInsideWord(text: string, at: number): boolean {
  INSIDE_WORD.lastIndex = at;
  return INSIDE_WORD.test(text);
}
