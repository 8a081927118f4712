/** Keeps the transcript at its end, or keeps one row still, until the reader moves it. */

import type { Drawn } from "../../state/places.ts";
import { Signal } from "../../util/signal.ts";
import type { Memory } from "../memory.ts";

const END_SLACK_PX = 8;

/** A scroll that comes this soon after the reader's input is taken to be theirs. */
const INPUT_MS = 1000;
const INPUTS = ["wheel", "touchmove", "keydown", "pointerdown"];

/** Returns the `scrollTop` to keep. Called again whenever the layout may have changed. */
type Hold = (box: HTMLElement) => number | undefined;

export class Scrolling {
  /** Whether there is more content below, and the transcript is not following the end. */
  readonly awayFromEnd = new Signal(false);
  /** Rises whenever the reader acts, so that slow work can tell that the reader has moved on. */
  inputs = 0;
  private box: HTMLElement | undefined;
  private held: Hold | undefined;
  private last = { top: 0, height: 0, visible: 0 };
  private lastInput = Number.NEGATIVE_INFINITY;
  private pressed = false;

  /** @param canFollow False for an excerpt, whose end is not the session's. */
  constructor(
    private readonly memory: Memory,
    private readonly canFollow: boolean,
    public following: boolean,
  ) {}

  get holding(): boolean {
    return this.held !== undefined;
  }

  get atEnd(): boolean {
    const { top, height, visible } = this.last;
    return this.canFollow && height - top - visible <= END_SLACK_PX;
  }

  /** Returns a function that stops watching. `onMove` is called after each scroll and each change of size. */
  watch(box: HTMLElement, onMove: () => void): () => void {
    this.box = box;
    this.record(box);
    const listening = new AbortController();
    const options = { signal: listening.signal, passive: true };
    const update = (mayFollow: boolean): void => {
      this.correct(mayFollow);
      if (!this.following) this.memory.keepOpen(drawnIn(box));
      onMove();
    };
    for (const type of INPUTS) box.addEventListener(type, (event) => this.noteInput(event), options);
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => this.release(), options);
    // Jumping to the end while the reader is active would undo the first pixels of a slow scroll.
    box.addEventListener("scroll", () => update(!this.readerIsActive()), options);
    const resized = new ResizeObserver(() => update(true));
    for (const element of [box, ...box.children]) resized.observe(element);
    // What the reader opens stays where it is, and does not slide up to keep the end in view.
    const unsubscribe = this.memory.choices.subscribe(() => {
      this.following = false;
      this.memory.keepOpen(drawnIn(box));
    });
    return () => {
      listening.abort();
      resized.disconnect();
      unsubscribe();
      this.box = undefined;
      this.inputs++;
    };
  }

  readonly toEnd = (): void => {
    this.inputs++;
    this.held = undefined;
    this.following = true;
    if (this.box) this.record(this.box);
    this.correct(true);
  };

  hold(held: Hold): void {
    this.held = held;
    this.following = false;
    if (this.box) this.record(this.box);
    this.correct(false);
  }

  /** Every scroll that the page makes goes through this, so that none is mistaken for the reader's. */
  move(scroll: () => void): void {
    if (this.box) this.noteScroll(this.box);
    scroll();
    if (this.box) this.record(this.box);
  }

  /** Scrolls back to the held position. If the end is being followed and `mayFollow` is true, scrolls to the end. */
  correct(mayFollow: boolean): void {
    const { box } = this;
    if (!box) return;
    this.noteScroll(box);
    const wanted = this.following && mayFollow ? box.scrollHeight : this.held?.(box);
    if (wanted !== undefined && Math.abs(wanted - box.scrollTop) > 0.5) box.scrollTop = wanted;
    this.record(box);
    if (mayFollow && this.atEnd && !this.held) this.following = true;
    const away = !this.following && !this.atEnd;
    if (away !== this.awayFromEnd.get()) this.awayFromEnd.set(away);
  }

  private noteInput(event: Event): void {
    this.inputs++;
    if (this.held && this.atEnd) this.following = true;
    this.held = undefined;
    this.pressed ||= event.type === "pointerdown";
    const downwards = event instanceof WheelEvent && event.deltaY > 0;
    if (!(downwards && this.following)) this.lastInput = performance.now();
  }

  private release(): void {
    this.pressed = false;
  }

  private readerIsActive(): boolean {
    return this.pressed || performance.now() - this.lastInput < INPUT_MS;
  }

  /**
   * Works out whether the reader has scrolled. The browser also scrolls up by itself when the rows get shorter or the
   * box gets taller, as when an approval leaves the dock. The dock can grow again before any event reports the change,
   * so the box may briefly have been as tall as the window. Without recent input, a move counts as the reader's only if
   * it is longer than that could explain, like a jump made by the browser's own search.
   */
  private noteScroll(box: HTMLElement): void {
    const { top, height, visible } = this.last;
    const tallest = this.readerIsActive() ? Math.max(visible, box.clientHeight) : innerHeight;
    const shortest = Math.min(height, box.scrollHeight);
    const movedUp = box.scrollTop < Math.min(top, shortest - tallest) - 1;
    const movedDown = box.scrollTop > top + 1;
    this.record(box);
    if (!movedUp && !movedDown) return;
    this.held = undefined;
    this.following = this.atEnd || (this.following && movedDown);
  }

  private record(box: HTMLElement): void {
    this.last = { top: box.scrollTop, height: box.scrollHeight, visible: box.clientHeight };
  }
}

export function rowsIn(box: HTMLElement): HTMLElement[] {
  return [...box.querySelectorAll<HTMLElement>("[data-row]")];
}

/** How far an element's top is below the top of the transcript's box. */
export function topIn(box: HTMLElement, element: Element): number {
  return element.getBoundingClientRect().top - box.getBoundingClientRect().top;
}

export function drawnIn(box: HTMLElement): Drawn {
  const cards = [...box.querySelectorAll<HTMLElement>("[data-open-card]")];
  return {
    rows: rowsIn(box).flatMap(({ dataset }) => dataset.row ?? []),
    cards: cards.flatMap(({ dataset }) => dataset.openCard ?? []),
  };
}
