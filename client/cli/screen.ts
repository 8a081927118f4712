/** Output that scrolls above a line in which the person types. Without a terminal, it is plain output. */

import { clearScreenDown, createInterface, cursorTo, type Interface, moveCursor } from "node:readline";
import { styleText } from "node:util";

export type Style = Parameters<typeof styleText>[0];

/** Node leaves the colours out if NO_COLOR is set, or stdout is not a terminal. */
export function paint(style: Style, text: string): string {
  return text
    .split("\n")
    .map((line) => line && styleText(style, line))
    .join("\n");
}

export class Screen {
  readonly input: Interface;
  private readonly interactive = Boolean(process.stdin.isTTY && process.stdout.isTTY);
  /** The end of the output, which has no line feed yet. In a terminal it is drawn as part of the prompt. */
  private unfinished = "";
  private label = "> ";
  private closed = false;

  constructor() {
    const output = this.interactive ? process.stdout : undefined;
    this.input = createInterface({
      input: process.stdin,
      output,
      terminal: this.interactive,
      crlfDelay: Number.POSITIVE_INFINITY,
    });
    this.input.on("close", () => {
      this.closed = true;
    });
    if (!this.interactive) return;
    // Enter has left the prompt and the typed line on the screen. The session will show what was sent.
    this.input.on("line", (line) => {
      // readline knows how wide each character is, and tells only by way of the cursor.
      this.input.setPrompt(this.input.getPrompt() + line);
      this.redraw("", this.input.getCursorPos().rows + 1);
    });
  }

  write(text: string): void {
    const all = this.unfinished + text;
    const end = all.lastIndexOf("\n") + 1;
    this.unfinished = all.slice(end);
    if (this.interactive && !this.closed) this.redraw(all.slice(0, end));
    else process.stdout.write(text);
  }

  /** On a line of its own. */
  writeLine(text: string): void {
    this.write(`${this.unfinished ? "\n" : ""}${text}\n`);
  }

  endLine(): void {
    if (this.unfinished) this.write("\n");
  }

  setLabel(label: string): void {
    if (label === this.label) return;
    this.label = label;
    this.write("");
  }

  private redraw(lines: string, leftBehind = 0): void {
    const { stdout } = process;
    const { rows } = leftBehind ? { rows: 0 } : this.input.getCursorPos();
    moveCursor(stdout, 0, -(rows + leftBehind));
    cursorTo(stdout, 0);
    clearScreenDown(stdout);
    // readline goes up by as many rows as it last drew before it draws again.
    stdout.write(lines + "\n".repeat(rows));
    this.input.setPrompt(this.unfinished ? `${this.unfinished}\n${this.label}` : this.label);
    this.input.prompt(true);
  }
}
