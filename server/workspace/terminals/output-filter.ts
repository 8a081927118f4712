/**
 * Makes a program's output safe to show, and safe to cut.
 *
 * It drops every control string. Those are what could write the clipboard, make a link, or have a viewer's terminal
 * answer with its own data. It also holds back an escape sequence until it is whole, so that a viewer who joins between
 * two pieces never gets the second half of one.
 */

const ESC = "\\x1b";
/** A terminal carries these out in the middle of a sequence, and then goes on with the sequence. */
const PASSED_THROUGH = "[\\x00-\\x17\\x19\\x1c-\\x1f\\x7f]*";

/** The start of an OSC, DCS, SOS, PM or APC string, in its 7-bit or its 8-bit form. */
const STRING_START = new RegExp(`${ESC}${PASSED_THROUGH}[\\]PX^_]|[\\x90\\x98\\x9d-\\x9f]`, "g");
/** A bell or a terminator ends a string. So does the start of another sequence, which must be kept. */
const STRING_END = new RegExp(`[\\x07\\x18\\x1a\\x9c]|(?=${ESC})`, "g");
/** From an escape to the end of the text, if no final character has come. */
const UNFINISHED = new RegExp(`^(?:${ESC}${PASSED_THROUGH}(?:\\[[ -?]*|[ -/]*)|\\x9b[ -?]*)$`);

/** A terminator on its own does nothing. It stands in for a string, so that the text on both sides cannot join up. */
const TERMINATOR = "\x1b\\";

/** No real sequence is this long. */
const LONGEST_HELD = 256;

export class OutputFilter {
  private inString = false;
  private held = "";

  push(piece: string): string {
    const text = this.withoutStrings(this.held + piece);
    const start = Math.max(text.lastIndexOf("\x1b"), text.lastIndexOf("\x9b"));
    const tail = start < 0 ? "" : text.slice(start);
    if (!UNFINISHED.test(tail)) {
      this.held = "";
      return text;
    }
    this.held = tail.length > LONGEST_HELD ? "" : tail;
    // The tail has cut off any sequence before it, and the terminator does the same in its place.
    return text.slice(0, start) + (start > 0 || this.held === "" ? TERMINATOR : "");
  }

  private withoutStrings(text: string): string {
    let kept = "";
    let position = 0;
    while (position < text.length) {
      const pattern = this.inString ? STRING_END : STRING_START;
      pattern.lastIndex = position;
      const match = pattern.exec(text);
      if (!this.inString) kept += text.slice(position, match?.index) + (match ? TERMINATOR : "");
      if (!match) break;
      position = match.index + match[0].length;
      this.inString = !this.inString;
    }
    return kept;
  }
}
