/** Output that scrolls above a line in which the person types. Without a terminal, it is plain output. */

import { clearScreenDown, createInterface, cursorTo, type Interface, type Key, moveCursor } from "node:readline";
import { PassThrough } from "node:stream";
import { styleText } from "node:util";
import wrapAnsi from "wrap-ansi";
import { linesOf } from "./lines.ts";
import { oneLine, warn } from "./terminal.ts";

export type Style = Parameters<typeof styleText>[0];

/** Node leaves the colours out if NO_COLOR is set, or stdout is not a terminal. */
export function paint(style: Style, text: string): string {
  return text
    .split("\n")
    .map((line) => line && styleText(style, line))
    .join("\n");
}

/** Escape codes that make the terminal mark the start and the end of a paste. */
const BRACKETED_PASTE = { on: "\x1b[?2004h", off: "\x1b[?2004l" };

/** An arrow key also begins with an escape character, so Escape counts only if nothing follows it for this long. */
const ESCAPE_MS = 150;

export class Screen {
  /** Undefined without a terminal. */
  private readonly editor: Interface | undefined;
  /** The end of the output, which has no line feed yet. In a terminal it is drawn as part of the prompt. */
  private unfinished = "";
  private label = "> ";
  private pasting = false;
  private closed = false;
  private pasted: string[] = [];

  constructor() {
    const { stdin, stdout } = process;
    if (!stdin.isTTY || !stdout.isTTY) return;
    this.editor = createInterface({ input: stdin, output: stdout, escapeCodeTimeout: ESCAPE_MS });
    stdout.write(BRACKETED_PASTE.on);
    stdin.on("keypress", (_, { name }: Key) => {
      if (name === "paste-start" || name === "paste-end") this.pasting = name === "paste-start";
    });
  }

  /** Does nothing without a terminal. */
  onEscape(listener: () => void): void {
    if (!this.editor) return;
    process.stdin.on("keypress", (_, { name }: Key) => {
      if (name === "escape" && !this.pasting) listener();
    });
  }

  /** What the person enters. The lines of a paste are one entry, which Enter sends. */
  entries(): AsyncIterable<string> {
    const { editor } = this;
    if (!editor) return linesOf(process.stdin);
    const entries = new PassThrough({ objectMode: true });
    editor.on("close", () => entries.end());
    editor.on("line", (line) => {
      this.pasted.push(line);
      if (!this.pasting) entries.write(this.pasted.splice(0).join("\n"));
      // Enter has left the prompt and the line on the screen, and they must be erased. readline reveals their height
      // only through the cursor's position.
      editor.setPrompt(editor.getPrompt() + line);
      this.redraw(editor, "", editor.getCursorPos().rows + 1);
    });
    return entries;
  }

  write(text: string): void {
    // An answer from the server can arrive after the person has left.
    if (this.closed) return;
    const { editor } = this;
    // Wrap the text here, so that only its last row is ever redrawn. Earlier rows may have scrolled off the screen.
    const all = editor ? wrap(this.unfinished + text) : this.unfinished + text;
    const end = all.lastIndexOf("\n") + 1;
    this.unfinished = all.slice(end);
    if (editor) this.redraw(editor, all.slice(0, end));
    else process.stdout.write(text);
  }

  /** Writes the text on a line of its own. */
  writeLine(text: string): void {
    this.write(`${this.unfinished ? "\n" : ""}${text}\n`);
  }

  /** Writes to stderr, unless that is the terminal too, where it would break up the line that is being typed. */
  warn(message: string): void {
    if (this.editor && process.stderr.isTTY) this.writeLine(paint("yellow", `pier: ${oneLine(message)}`));
    else warn(message);
  }

  endLine(): void {
    if (this.unfinished) this.write("\n");
  }

  setLabel(label: string): void {
    if (label === this.label) return;
    this.label = label;
    this.write("");
  }

  close(): void {
    this.closed = true;
    if (this.editor || this.unfinished) process.stdout.write(this.editor ? `${BRACKETED_PASTE.off}\n` : "\n");
    this.editor?.close();
    process.stdin.destroy();
  }

  private redraw(editor: Interface, lines: string, leftBehind = 0): void {
    const { stdout } = process;
    const rows = leftBehind ? 0 : editor.getCursorPos().rows;
    moveCursor(stdout, 0, -(rows + leftBehind));
    cursorTo(stdout, 0);
    clearScreenDown(stdout);
    // Before it redraws, readline moves up by as many rows as it last drew. The extra line feeds make up for that.
    stdout.write(lines + "\n".repeat(rows));
    const label =
      this.pasted.length > 0 ? `${paint("dim", `[${this.pasted.length} pasted lines]`)} ${this.label}` : this.label;
    editor.setPrompt(this.unfinished ? `${this.unfinished}\n${label}` : label);
    editor.prompt(true);
  }
}

function wrap(text: string): string {
  return wrapAnsi(text.replaceAll("\t", "    "), (process.stdout.columns || 80) - 1, { hard: true, trim: false });
}
