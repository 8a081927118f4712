/** Puts a prompt together from the command line and from what is piped in. */

import { LIMITS } from "../index.ts";
import { warn } from "./terminal.ts";

/**
 * How long to wait before printing a hint. A pipe that a parent process has left open never ends, and the command would
 * otherwise hang with no explanation.
 */
const SILENCE_MS = 5000;

export async function readPrompt(words: string[]): Promise<string> {
  const piped = process.stdin.isTTY ? "" : await readPipe();
  const text = [piped.trimEnd(), words.join(" ")].filter((part) => part.trim() !== "").join("\n\n");
  if (text === "") throw new Error('The prompt is empty. Use: pier -p "your prompt"');
  return text;
}

async function readPipe(): Promise<string> {
  const hint = setTimeout(() => warn("waiting for the end of stdin; if there is no input, add </dev/null"), SILENCE_MS);
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes > LIMITS.promptBytes) {
        throw new Error(
          `stdin has more than ${LIMITS.promptBytes} bytes. Put it in a file, and ask the agent to read it.`,
        );
      }
    }
  } finally {
    clearTimeout(hint);
  }
  const text = new TextDecoder().decode(Buffer.concat(chunks));
  if (text.includes("\0")) throw new Error("stdin is not UTF-8 text. It may be binary, or UTF-16.");
  return text;
}
