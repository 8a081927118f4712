/** One terminal, drawn by xterm.js. */

import { FitAddon } from "@xterm/addon-fit";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import { type ITheme, Terminal as Xterm } from "@xterm/xterm";
import { LIMITS, type Session, type Terminal, type TerminalSize } from "../../index.ts";
import { theme } from "../state/preferences.ts";
import { attempt } from "../state/toasts.ts";
import { Signal } from "../util/signal.ts";
import { followCursor, scrollByTouch } from "./scrolling.ts";
import { openUnderPolicy } from "./strict-styles.ts";
import "@xterm/xterm/css/xterm.css";

/** With more characters than this waiting to be drawn, output is skipped, and a new screen is asked for afterwards. */
const UNDRAWN_LENGTH = 1024 * 1024;
/** The `reset` of xterm.js leaves a hidden cursor hidden, and a new screen takes it to be visible. */
const SHOW_CURSOR = "\x1b[?25h";
/** Apple's systems copy with Command, which leaves Ctrl+C to the shell. */
const CONTROL_COPIES = !/Mac|iPhone|iPad/.test(navigator.userAgent);
const DARK = matchMedia("(prefers-color-scheme: dark)");

/** The server answers a program's questions. If each viewer did too, the program would take the answers for typing. */
const QUESTIONS = [
  { final: "c" },
  { prefix: ">", final: "c" },
  { prefix: ">", final: "q" },
  { final: "n" },
  { prefix: "?", final: "n" },
  { intermediates: "$", final: "p" },
  { prefix: "?", intermediates: "$", final: "p" },
];

const ARROWS = { up: "A", down: "B", right: "C", left: "D" };
export type Arrow = keyof typeof ARROWS;

export class TerminalView {
  /** The next key is typed with Ctrl. A touch keyboard has no such key. */
  readonly control = new Signal(false);
  private readonly xterm: Xterm;
  private readonly fit = new FitAddon();
  private readonly closing = new AbortController();
  private terminal: Terminal | undefined;
  private undrawn = 0;
  private skipping = false;

  constructor(
    private readonly element: HTMLElement,
    session: Session,
    id: string,
  ) {
    const { fontFamily } = getComputedStyle(element);
    const options = { fontFamily, fontSize: 13, scrollback: LIMITS.terminalScrollback, minimumContrastRatio: 4.5 };
    this.xterm = new Xterm({ ...options, theme: this.theme(), allowProposedApi: true, logLevel: "off" });
    this.xterm.loadAddon(this.fit);
    this.xterm.loadAddon(new Unicode11Addon());
    this.xterm.unicode.activeVersion = "11";
    for (const question of QUESTIONS) this.xterm.parser.registerCsiHandler(question, () => true);
    this.onClose(openUnderPolicy(this.xterm, element));
    this.listen();
    attempt(this.attach(session, id));
  }

  focus(): void {
    this.xterm.focus();
  }

  /** For the keys on the screen. */
  press(keys: string): void {
    this.claimSize();
    this.xterm.input(keys);
  }

  pressArrow(arrow: Arrow): void {
    const plain = this.xterm.modes.applicationCursorKeysMode ? "\x1bO" : "\x1b[";
    this.press((this.control.get() ? "\x1b[1;5" : plain) + ARROWS[arrow]);
  }

  close(): void {
    this.closing.abort();
    this.xterm.dispose();
  }

  private async attach(session: Session, id: string): Promise<void> {
    const terminal = await session.terminals.attach(id, {
      screen: (data, size) => this.drawScreen(data, size),
      output: (data) => this.draw(data),
    });
    if (this.closing.signal.aborted) return terminal.detach();
    this.terminal = terminal;
    this.onClose(() => terminal.detach());
    if (this.hasFocus) this.claimSize(true);
  }

  private listen(): void {
    const { xterm, element } = this;
    const { signal } = this.closing;
    xterm.onData((keys) => this.terminal?.write(this.withControl(keys)));
    xterm.onKey(() => this.claimSize());
    xterm.attachCustomKeyEventHandler((event) => !this.isForThePage(event));
    // A touch keyboard and a paste give text with no key. xterm.js stops these events, so they are captured.
    for (const type of ["focusin", "input", "paste"]) {
      element.addEventListener(type, () => this.claimSize(), { signal, capture: true });
    }
    // With the selection gone, the next Ctrl+C interrupts.
    element.addEventListener("copy", () => xterm.clearSelection(), { signal });
    scrollByTouch(xterm, element, signal);
    followCursor(xterm, element, signal);

    const observer = new ResizeObserver(() => this.hasFocus && this.claimSize());
    observer.observe(element);
    this.onClose(() => observer.disconnect());

    const recolour = (): void => {
      xterm.options.theme = this.theme();
    };
    DARK.addEventListener("change", recolour, { signal });
    this.onClose(theme.subscribe(recolour));
  }

  private get hasFocus(): boolean {
    return this.element.contains(document.activeElement);
  }

  /** The terminal takes the size of whoever is using it. Everybody else sees it at that size. */
  private claimSize(always = false): void {
    const size = this.fit.proposeDimensions();
    if (!size || !(size.cols > 0 && size.rows > 0)) return;
    if (always || size.cols !== this.xterm.cols || size.rows !== this.xterm.rows) this.terminal?.resize(size);
  }

  private drawScreen(data: string, { cols, rows }: TerminalSize): void {
    if (this.closing.signal.aborted || this.skipping) return;
    // Earlier output may still be waiting to be drawn, so the reset takes its place in the queue.
    this.xterm.write(SHOW_CURSOR, () => {
      this.xterm.reset();
      this.xterm.resize(cols, rows);
    });
    this.draw(data);
  }

  private draw(data: string): void {
    this.skipping ||= this.undrawn > UNDRAWN_LENGTH;
    if (this.closing.signal.aborted || this.skipping) return;
    this.undrawn += data.length;
    this.xterm.write(data, () => {
      this.undrawn -= data.length;
      if (!this.skipping || this.undrawn > 0) return;
      this.skipping = false;
      this.terminal?.refresh();
    });
  }

  private withControl(keys: string): string {
    if (!this.control.get()) return keys;
    this.control.set(false);
    return /^[ -~]$/.test(keys) ? String.fromCharCode(keys.charCodeAt(0) & 0x1f) : keys;
  }

  /** Ctrl+` leaves the terminal, and Ctrl+C copies if text is selected. */
  private isForThePage({ ctrlKey, key, code }: KeyboardEvent): boolean {
    const copies = CONTROL_COPIES && key === "c" && this.xterm.hasSelection();
    return ctrlKey && (code === "Backquote" || copies);
  }

  private theme(): ITheme {
    const { color, backgroundColor } = getComputedStyle(this.element);
    const selectionBackground = "#63c5cc66";
    return {
      foreground: color,
      background: backgroundColor,
      cursor: color,
      cursorAccent: backgroundColor,
      selectionBackground,
    };
  }

  private onClose(action: () => void): void {
    this.closing.signal.addEventListener("abort", action);
  }
}
