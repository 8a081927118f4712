/** One shell on a pseudo-terminal, with its screen and its newest output. */

import type { IPty } from "@lydell/node-pty";
import type { TerminalSize } from "../../../protocol/workspace/terminals.ts";
import type { Reading } from "./messages.ts";
import { OutputFilter } from "./output-filter.ts";
import { Screen } from "./screen.ts";

/** A reader that is further behind than this gets a snapshot. All lengths are in characters. */
const RECENT_LENGTH = 64 * 1024;
/** The program is paused while more than this waits to be drawn, so that memory stays level however fast it prints. */
const UNDRAWN_LENGTH = 64 * 1024;
/** A read is answered after this long even if nothing was printed. */
const READ_MS = 10_000;
/** How long a shell has to end after a hang-up. */
const HANG_UP_MS = 1000;

export class Terminal {
  readonly exited: Promise<void>;
  private readonly screen: Screen;
  private readonly filter = new OutputFilter();
  /** Counts the output so far. `recent` is the end of that output. */
  private position = 0;
  private recent = "";
  private undrawn = 0;
  private readonly waiting = new Set<() => void>();
  /** Readers at the same position share a snapshot. */
  private snapshot: { position: number; data: Promise<string> } | undefined;
  private ending: { exitCode: number | null } | undefined;

  constructor(
    private readonly pty: IPty,
    private size: TerminalSize,
  ) {
    this.screen = new Screen(size, (answer) => this.write(answer));
    pty.onData((piece) => this.printed(this.filter.push(piece)));
    this.exited = new Promise((resolve) =>
      pty.onExit(({ exitCode, signal }) => {
        this.ending ??= { exitCode: signal ? null : exitCode };
        this.wake();
        resolve();
      }),
    );
  }

  /** Resolves with the output after a position, when there is some, or with a snapshot if that output is gone. */
  async read(after: number | undefined): Promise<Reading> {
    if (after === this.position && !this.ending) await this.nextOutput();
    const { position, size, recent } = this;
    if (after === position && this.ending) return { ended: true, ...this.ending };
    if (after !== undefined && after <= position && position - after <= recent.length) {
      return { ended: false, position, data: recent.slice(recent.length - (position - after)) };
    }
    if (this.snapshot?.position !== position) this.snapshot = { position, data: this.screen.snapshot() };
    return { ended: false, position, size, data: await this.snapshot.data };
  }

  write(data: string): void {
    if (!this.ending) this.pty.write(data);
  }

  resize(size: TerminalSize): void {
    if (this.ending || (size.cols === this.size.cols && size.rows === this.size.rows)) return;
    this.size = size;
    this.screen.resize(size);
    try {
      this.pty.resize(size.cols, size.rows);
    } catch {
      // The program has closed its terminal and goes on without one, as under `nohup`.
    }
    // No output leads from the old size to the new, so every reader now gets a snapshot.
    this.position++;
    this.recent = "";
    this.wake();
  }

  /** Hangs up, as closing a terminal's window does. The shell passes that on to its jobs. */
  close(): Promise<void> {
    if (this.ending) return this.exited;
    this.ending = { exitCode: null };
    this.pty.kill();
    const timer = setTimeout(() => this.pty.kill("SIGKILL"), HANG_UP_MS);
    return this.exited.finally(() => clearTimeout(timer));
  }

  dispose(): void {
    this.screen.dispose();
  }

  private printed(text: string): void {
    if (text === "") return;
    this.position += text.length;
    this.recent += text;
    if (this.recent.length > 2 * RECENT_LENGTH) this.recent = this.recent.slice(-RECENT_LENGTH);
    this.wake();

    this.undrawn += text.length;
    if (this.undrawn > UNDRAWN_LENGTH) this.pty.pause();
    this.screen.write(text, () => {
      this.undrawn -= text.length;
      if (this.undrawn <= UNDRAWN_LENGTH / 2) this.pty.resume();
    });
  }

  private nextOutput(): Promise<void> {
    return new Promise((resolve) => {
      const done = (): void => {
        clearTimeout(timer);
        this.waiting.delete(done);
        resolve();
      };
      const timer = setTimeout(done, READ_MS);
      this.waiting.add(done);
    });
  }

  private wake(): void {
    for (const done of this.waiting) done();
  }
}
