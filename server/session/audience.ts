/** Those who watch something. One who falls behind is sent nothing until it has drained, and then a fresh start. */

export interface Viewer {
  /** It has too much unread to be given more. */
  readonly congested: boolean;
  send(frames: Uint8Array): void;
  /** Calls `action` once, at a moment when the viewer has room or is gone. */
  whenDrained(action: () => void): void;
}

/** `Place` says how far a viewer had got when it fell behind. */
export class Audience<Member extends Viewer, Place = void> {
  private readonly current = new Set<Member>();
  private readonly behind = new Map<Member, Place>();

  /** @param catchUp Gives the frames that bring a viewer from `place` to the present. */
  constructor(
    private readonly catchUp: (place: Place) => Uint8Array,
    private readonly resynced?: () => void,
  ) {}

  get size(): number {
    return this.current.size + this.behind.size;
  }

  /** Brings the viewer up to date and registers it in one step, so that nothing can fall between the two. */
  admit(viewer: Member, place: Place): void {
    viewer.send(this.catchUp(place));
    if (this.behind.delete(viewer) || this.current.has(viewer)) this.resynced?.();
    this.current.add(viewer);
  }

  remove(viewer: Member): void {
    this.current.delete(viewer);
    this.behind.delete(viewer);
  }

  /** Removes everyone, and returns them. */
  dismiss(): Member[] {
    const members = [...this.current, ...this.behind.keys()];
    this.current.clear();
    this.behind.clear();
    return members;
  }

  /** @param place Where the viewers stand before these frames. */
  broadcast(frames: Uint8Array, place: Place): void {
    for (const viewer of this.current) {
      if (viewer.congested) this.leaveBehind(viewer, place);
      else viewer.send(frames);
    }
  }

  private leaveBehind(viewer: Member, place: Place): void {
    this.current.delete(viewer);
    this.behind.set(viewer, place);
    viewer.whenDrained(() => {
      if (this.behind.has(viewer)) this.admit(viewer, this.behind.get(viewer) as Place);
    });
  }
}
