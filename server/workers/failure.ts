/** Says, in words for the transcript, why a worker has gone. */

import { dirname, sep } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { lastBytes } from "../../protocol/text.ts";

const SHOWN_STDERR_BYTES = 2000;

export interface Exit {
  code: number | null;
  signal: string | null;
  /** Set if the server killed the worker, or could not start it. It completes "The agent's process …". */
  cause: string | undefined;
  /** The end of what the process wrote to stderr. */
  stderr: string;
  /** The files that its thread was running, if it was killed for being stuck. */
  stack: string;
}

/** @param extensions The files of the user's extensions that the worker had. */
export function describeExit(exit: Exit, extensions: string[]): string {
  const stderr = stripVTControlCharacters(exit.stderr).trim();
  const culprit = findCulprit(`${exit.stack}\n${stderr}`, extensions);
  const sentences = [`The agent's process ${exit.cause ?? howItEnded(exit)}.`];
  if (culprit) sentences.push(`It was running the extension ${culprit}.`);
  else if (extensions.length === 1) sentences.push(`Its only extension was ${extensions[0]}.`);
  if (stderr) sentences.push(`The end of its stderr:\n\n${lastBytes(stderr, SHOWN_STDERR_BYTES)}`);
  return sentences.join(" ");
}

function howItEnded({ code, signal, stderr }: Exit): string {
  if (/heap out of memory|Reached heap limit/.test(stderr)) return "ran out of memory";
  if (signal === "SIGKILL") return "was killed, perhaps by the system for lack of memory";
  return signal ? `was ended by ${signal}` : `exited with code ${code}`;
}

/** Looks for an extension's file in the last stack of `text`, or else for another file in a folder of that extension's own. */
function findCulprit(text: string, extensions: string[]): string | undefined {
  const frames =
    text
      .replaceAll("file://", "")
      .split(/^\w*Error\b.*$/m)
      .at(-1) ?? "";
  const folderOf = (path: string): string => dirname(path) + sep;
  const hasOwnFolder = (path: string): boolean =>
    extensions.every((other) => other === path || !other.startsWith(folderOf(path)));
  return (
    extensions.find((path) => frames.includes(path)) ??
    extensions.find((path) => hasOwnFolder(path) && frames.includes(folderOf(path)))
  );
}
