/** The server's own copy of what a terminal shows, from which viewers get their snapshots. */

import serialize from "@xterm/addon-serialize";
import unicode11 from "@xterm/addon-unicode11";
import headless from "@xterm/headless";
import { LIMITS } from "../../../protocol/limits.ts";
import type { TerminalSize } from "../../../protocol/workspace/terminals.ts";

const CSI = "\x1b[";
const TO_ALTERNATE_SCREEN = `${CSI}?1049h`;

/** State that the serialize add-on leaves out, and that xterm.js does not make public. A test fails if it moves. */
interface Internals {
  buffer: { scrollTop: number; scrollBottom: number };
  coreService: { isCursorHidden: boolean };
  coreMouseService: { activeEncoding: string };
  _charsetService: { charset: object | undefined };
}

export class Screen {
  private readonly terminal: headless.Terminal;
  private readonly serializer = new serialize.SerializeAddon();

  /** @param answer Gets the answers to a program's questions, such as where the cursor is. */
  constructor(size: TerminalSize, answer: (data: string) => void) {
    const options = {
      ...size,
      scrollback: LIMITS.terminalScrollback,
      allowProposedApi: true,
      logLevel: "off",
    } as const;
    this.terminal = new headless.Terminal(options);
    this.terminal.loadAddon(this.serializer);
    // Programs take an emoji to be two cells wide, which the default tables do not.
    this.terminal.loadAddon(new unicode11.Unicode11Addon());
    this.terminal.unicode.activeVersion = "11";
    this.terminal.onData(answer);
  }

  /** Text is drawn a little later. `drawn` is called before any later text is. */
  write(text: string, drawn: () => void): void {
    this.terminal.write(text, drawn);
  }

  resize({ cols, rows }: TerminalSize): void {
    this.write("", () => this.terminal.resize(cols, rows));
  }

  /** The screen as it is after everything that has been written so far, and nothing more. */
  snapshot(): Promise<string> {
    return new Promise((resolve) => this.write("", () => resolve(this.serialize(LIMITS.terminalScrollback))));
  }

  dispose(): void {
    this.write("", () => this.terminal.dispose());
  }

  private serialize(scrollback: number): string {
    const text = this.serializer.serialize({ scrollback });
    if (text.length > LIMITS.terminalSnapshotLength && scrollback > 0)
      return this.serialize(Math.floor(scrollback / 4));
    // The add-on sets the current colours after each screen, and would then draw the alternate screen in them.
    return text.replace(TO_ALTERNATE_SCREEN, `${CSI}0m${TO_ALTERNATE_SCREEN}`) + this.hiddenState();
  }

  private hiddenState(): string {
    const { rows, modes, buffer } = this.terminal;
    const core = (this.terminal as unknown as { _core: Internals })._core;
    const { scrollTop, scrollBottom } = core.buffer;
    let text = "";
    if (scrollTop > 0 || scrollBottom < rows - 1 || modes.originMode) {
      // Setting the scrolling region moves the cursor, so it is put back.
      const row = buffer.active.cursorY + 1 - (modes.originMode ? scrollTop : 0);
      text += `${CSI}${scrollTop + 1};${scrollBottom + 1}r${CSI}${row};${buffer.active.cursorX + 1}H`;
    }
    if (core.coreService.isCursorHidden) text += `${CSI}?25l`;
    if (core.coreMouseService.activeEncoding === "SGR") text += `${CSI}?1006h`;
    // The only other character set in use is the one for drawing lines.
    if (core._charsetService.charset) text += "\x1b(0";
    return text;
  }
}
