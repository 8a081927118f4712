/** Finds the line that a comment is on, in a diff that may have changed since the comment was made. */

import type { DiffLine } from "./rows.ts";

export interface LinePlace {
  /** The line was removed, and `line` counts in the old file. */
  removed: boolean;
  line: number;
  /** The line's text. */
  quote: string;
  /** The version of the file in which `line` counts. */
  version?: string | undefined;
  /** The lines around it that the diff showed. They tell it from other lines with the same text. */
  neighbours?: [distance: number, text: string][];
}

/** What is shown of one version of a file. */
export interface ShownFile {
  lines: DiffLine[];
  version: string | undefined;
}

/** A minified file has lines of megabytes, which would not fit in the browser's storage. */
const QUOTE_LENGTH = 500;
const NEIGHBOUR_DISTANCES = [-2, -1, 1, 2];

export function placeOfLine({ change, number, text }: DiffLine, { lines, version }: ShownFile): LinePlace {
  const removed = change === "removed";
  const quotes = quotesByNumber(lines, removed);
  const neighbours = NEIGHBOUR_DISTANCES.flatMap((distance): [number, string][] => {
    const quote = quotes.get(number + distance);
    return quote === undefined ? [] : [[distance, quote]];
  });
  return { removed, line: number, quote: quoteOf(text), version, neighbours };
}

/** Undefined if the line is not shown, has been rewritten, or cannot be told from another. */
export function findLine(place: LinePlace, { lines, version }: ShownFile): DiffLine | undefined {
  const { removed, line, quote, neighbours = [] } = place;
  const equal = onSide(lines, removed).filter(({ text }) => quoteOf(text) === quote);
  if (version === place.version) return equal.find(({ number }) => number === line);

  const quotes = quotesByNumber(lines, removed);
  const matches = equal.filter(({ number }) =>
    neighbours.every(([distance, text]) => quotes.get(number + distance) === text),
  );
  return matches.length === 1 ? matches[0] : matches.find(({ number }) => number === line);
}

/** Where to draw a comment whose own line was not found. */
export function nearestLine({ removed, line }: LinePlace, lines: DiffLine[]): DiffLine | undefined {
  const sameSide = onSide(lines, removed);
  const distanceOf = ({ number }: DiffLine): number => Math.abs(number - line);
  return (sameSide.length > 0 ? sameSide : lines).toSorted((a, b) => distanceOf(a) - distanceOf(b))[0];
}

function onSide(lines: DiffLine[], removed: boolean): DiffLine[] {
  return lines.filter(({ change }) => (change === "removed") === removed);
}

function quotesByNumber(lines: DiffLine[], ofOldFile: boolean): Map<number, string> {
  const inFile = lines.filter(({ change }) => change !== (ofOldFile ? "added" : "removed"));
  return new Map(inFile.map(({ number, oldNumber, text }) => [ofOldFile ? oldNumber : number, quoteOf(text)]));
}

function quoteOf(text: string): string {
  return text.slice(0, QUOTE_LENGTH);
}
