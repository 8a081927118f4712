/**
 * Scripts that put no space between words. Each character is indexed as a word, so a real word is found as a phrase.
 */
export const UNSPACED = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]/gu;
