/** A note above a command's output that says that part of the output is missing. */

import type { JSX } from "react";
import { LIMITS } from "../../../index.ts";
import { Terminal } from "../../text/Terminal.tsx";

const START_LEFT_OUT = "The output was too long, so its start is left out.";

/** pi ends a result that it has shortened with a note in brackets, which is worded for the model and easy to miss. */
const NOTE_LENGTH = 600;
const LINES_NOTE = /\n\n\[Showing lines (\d{1,12})-(\d{1,12}) of (\d{1,12})/;
const LONG_LINE_NOTE = /\n\n\[Showing last /;
const LIMIT_NOTE = /\n\n\[[^\n]{1,40} limit reached/;

/** The most that pi keeps of a shell command's output. */
const KEPT_LINES = 2000;
const NEARLY_KEPT_BYTES = 49 * 1024;

/** Live output is cut between characters, so it can be this much short of its limit. */
const CHARACTER_BYTES = 3;

const encoder = new TextEncoder();

export function Omission({ note }: { note: string | undefined }): JSX.Element | null {
  return note ? <p className="omission">{note}</p> : null;
}

export function LiveTail({ text }: { text: string }): JSX.Element {
  const isFull = encoder.encode(text).length >= LIMITS.liveOutputBytes - CHARACTER_BYTES;
  return (
    <>
      <Omission note={isFull ? "Only the latest output is shown for now." : undefined} />
      <Terminal text={text} />
    </>
  );
}

export function omittedFromResult(output: string): string | undefined {
  const end = output.slice(-NOTE_LENGTH);
  const [, first, last, total] = LINES_NOTE.exec(end) ?? [];
  if (total) return `Only lines ${first} to ${last} of ${total} are shown.`;
  if (LONG_LINE_NOTE.test(end)) return START_LEFT_OUT;
  return LIMIT_NOTE.test(end) ? "The output was too long, so its end is left out." : undefined;
}

/** @param truncated Undefined if the stored item does not record it. The output's size is then the only sign. */
export function omittedFromShell(output: string, truncated: boolean | undefined): string | undefined {
  if (truncated !== undefined) return truncated ? START_LEFT_OUT : undefined;
  const atLimit = output.split("\n").length >= KEPT_LINES || encoder.encode(output).length >= NEARLY_KEPT_BYTES;
  return atLimit ? "The output is long, and its start may be left out." : undefined;
}
