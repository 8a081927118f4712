/**
 * Keeps the line that a person is reading in place while the content above it grows or shrinks. Browsers have this
 * built in, except Safari.
 */

interface Anchor {
  element: Element;
  /** Its distance from the top of the content. */
  offset: number;
}

export class ReadingPlace {
  /** The first row on the screen, and its file in case the row goes. */
  private anchors: Anchor[] = [];

  constructor(
    private readonly scroller: HTMLElement,
    private readonly content: HTMLElement,
  ) {}

  /** Call this after anything has scrolled or changed size. Returns the file at the top of the screen. */
  keep(): Element | undefined {
    const anchor = this.anchors.find(({ element }) => element.isConnected && element.getClientRects().length > 0);
    const moved = anchor ? this.offsetOf(anchor.element) - anchor.offset : 0;
    // At the very top, the reader expects to see what is added there.
    if (Math.abs(moved) >= 1 && this.scroller.scrollTop > 0) this.scroller.scrollTop += moved;

    const file = this.firstOnScreen(this.content);
    const body = file?.lastElementChild;
    // While a file's heading has not scrolled away, the reader is at its start.
    const inside = file && file.getBoundingClientRect().top < this.scroller.getBoundingClientRect().top - 1;
    const row = inside && body ? this.firstOnScreen(body) : undefined;
    const elements = [row, row?.nextElementSibling, file, file?.nextElementSibling];
    this.anchors = elements.flatMap((element) => (element ? { element, offset: this.offsetOf(element) } : []));
    return file;
  }

  goTo(file: Element): void {
    this.anchors = [];
    this.scroller.scrollTop = Math.ceil(this.offsetOf(file));
    this.keep();
  }

  private offsetOf(element: Element): number {
    return element.getBoundingClientRect().top - this.content.getBoundingClientRect().top;
  }

  private firstOnScreen({ children }: Element): Element | undefined {
    const top = this.scroller.getBoundingClientRect().top;
    let [low, high] = [0, children.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((children[middle]?.getBoundingClientRect().bottom ?? 0) > top + 1) high = middle;
      else low = middle + 1;
    }
    return children[low];
  }
}
