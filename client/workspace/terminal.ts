/** A session's terminals. */

import { LIMITS } from "../../protocol/limits.ts";
import type { TerminalEnded, TerminalOutput, TerminalSize } from "../../protocol/workspace/terminals.ts";
import type { Requests } from "../requests.ts";

/** Draw with xterm.js and its `unicode11` add-on, as the server does, to get exactly the same screen. */
export interface TerminalListener {
  /** Reset the terminal, give it this size, and write `data`. It comes first, and again whenever output was skipped. */
  screen(data: string, size: TerminalSize): void;
  output(data: string): void;
  /** `exitCode` is null if the terminal was closed or lost. */
  ended?(exitCode: number | null): void;
}

type Target = Pick<TerminalOutput, "session" | "terminal">;

/** An attached terminal. It attaches again by itself after an outage. */
export class Terminal {
  readonly id: string;
  readonly #target: Target;
  readonly #requests: Requests;
  readonly #listener: TerminalListener;
  readonly #release: () => void;
  /** Whether the screen is current. Keys are sent only while it is. */
  #current = false;
  /** What waits to be sent, from the answer to an attach until its screen has come. */
  #held: (() => void)[] | undefined;
  #detached = false;
  /** The server's clock less this one. Messages only ever arrive late, so the largest reading is the best. */
  #clockOffset = Number.NEGATIVE_INFINITY;

  /** @internal */
  constructor(target: Target, requests: Requests, listener: TerminalListener, release: () => void) {
    this.id = target.terminal;
    this.#target = target;
    this.#requests = requests;
    this.#listener = listener;
    this.#release = release;
  }

  /**
   * Types into the terminal. Drops the keys and returns false after a detach or an end, and from an outage until the
   * next screen.
   */
  write(keys: string): boolean {
    if (this.#detached || !(this.#current || this.#held)) return false;
    const at = performance.now();
    if (this.#held) this.#held.push(() => this.#sendKeys(keys, at));
    else this.#sendKeys(keys, at);
    return true;
  }

  /** A terminal has one size for everybody, which is the last one that was asked for. */
  resize({ cols, rows }: TerminalSize): void {
    const params = { ...this.#target, ...withinLimits({ cols, rows }) };
    const send = (): void => this.#requests.mention("resizeTerminal", params);
    // It needs no screen, but must not overtake keys that wait for one.
    if (this.#held?.length) this.#held.push(send);
    else send();
  }

  /** Asks for a new screen. Use it after skipping output that could not be drawn fast enough. */
  refresh(): void {
    this.#requests.mention("attachTerminal", this.#target);
  }

  /** Stops watching. The terminal goes on. */
  detach(): void {
    this.#detached = true;
    // Keys that are waiting still need the first screen.
    if (!this.#held?.length) this.#release();
  }

  /** @internal Begins to hold keys, since they carry the server's time, which comes with the screen. */
  attached(): void {
    if (!this.#current) this.#held = [];
  }

  /** @internal */
  receive(message: TerminalOutput | TerminalEnded): void {
    if (message.type === "terminalEnded") {
      const isListening = !this.#detached;
      this.#held = undefined;
      this.detach();
      if (isListening) this.#listener.ended?.(message.exitCode);
      return;
    }
    const { time, size, data } = message;
    this.#clockOffset = Math.max(this.#clockOffset, time - performance.now());
    this.#current ||= size !== undefined;
    if (size) this.#sendHeld();
    if (this.#detached) this.detach();
    else if (size) this.#listener.screen(data, size);
    else if (this.#current && data !== "") this.#listener.output(data);
  }

  /** @internal */
  disconnected(): void {
    this.#current = false;
    this.#held = undefined;
    if (this.#detached) this.#release();
    // The next connection may be to another node, with another clock.
    this.#clockOffset = Number.NEGATIVE_INFINITY;
  }

  #sendHeld(): void {
    for (const send of this.#held ?? []) send();
    this.#held = undefined;
  }

  #sendKeys(keys: string, at: number): void {
    const time = at + this.#clockOffset;
    for (const data of inPieces(keys)) this.#requests.mention("terminalInput", { ...this.#target, time, data });
  }
}

/** The attached terminals of one client. Several handles of one terminal share its attachment. */
export class AttachedTerminals {
  private readonly handles = new Map<Terminal, Target>();

  constructor(private readonly requests: Requests) {}

  async attach(target: Target, listener: TerminalListener): Promise<Terminal> {
    const terminal: Terminal = new Terminal(target, this.requests, listener, () => {
      if (!this.handles.delete(terminal) || this.of(target).length > 0) return;
      this.requests.mention("detachTerminal", target);
    });
    this.handles.set(terminal, target);
    try {
      await this.requests.send("attachTerminal", target);
    } catch (error) {
      terminal.detach();
      throw error;
    }
    if (this.handles.has(terminal)) terminal.attached();
    return terminal;
  }

  receive(message: TerminalOutput | TerminalEnded): void {
    for (const terminal of this.of(message)) terminal.receive(message);
  }

  connected(): void {
    for (const terminal of this.handles.keys()) terminal.refresh();
  }

  disconnected(): void {
    for (const terminal of this.handles.keys()) terminal.disconnected();
  }

  private of({ session, terminal }: Target): Terminal[] {
    const matching = [...this.handles].filter(([, other]) => other.session === session && other.terminal === terminal);
    return matching.map(([handle]) => handle);
  }
}

export function withinLimits({ cols, rows }: TerminalSize): TerminalSize {
  return {
    cols: Math.min(Math.max(cols, 2), LIMITS.terminalColumns),
    rows: Math.min(Math.max(rows, 1), LIMITS.terminalRows),
  };
}

/** A character of two code units is never cut in two. */
function inPieces(text: string): string[] {
  return text.match(new RegExp(`[^]{1,${LIMITS.terminalInputLength / 2}}`, "gu")) ?? [];
}
