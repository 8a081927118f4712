/** Who is watching a session, and who is typing. */

import { LIMITS, TIMING } from "../../protocol/limits.ts";
import type { Person, Presence } from "../../protocol/people.ts";
import type { Viewer } from "./audience.ts";
import { Bulletin } from "./bulletin.ts";
import type { Cancel, Clock } from "./environment.ts";

export interface Attendee extends Viewer {
  readonly person: Person;
  /** The session is gone, and the viewer is no longer attached to it. */
  deleted(session: string): void;
}

export class Attendance {
  /** In the order of arrival. */
  readonly present = new Set<Attendee>();
  readonly bulletin: Bulletin;
  private readonly typists = new Map<Attendee, Cancel>();

  constructor(
    private readonly clock: Clock,
    session: string,
    /** Adds those who watch on other nodes. */
    widen = (here: Presence): Presence => here,
  ) {
    this.bulletin = new Bulletin(clock, () => ({ type: "presence", session, presence: widen(this.presence) }));
  }

  get presence(): Presence {
    const { present, typists } = this;
    return { count: present.size, people: firstFew(present), typing: firstFew(typists.keys()) };
  }

  join(viewer: Attendee): void {
    if (!this.present.has(viewer)) this.bulletin.changed();
    this.present.add(viewer);
    this.bulletin.admit(viewer);
  }

  leave(viewer: Attendee): void {
    this.setTyping(viewer, false);
    this.bulletin.remove(viewer);
    if (this.present.delete(viewer)) this.bulletin.changed();
  }

  setTyping(viewer: Attendee, typing: boolean): void {
    const cancelExpiry = this.typists.get(viewer);
    cancelExpiry?.();
    const expire = (): void => this.setTyping(viewer, false);
    if (typing) this.typists.set(viewer, this.clock.after(TIMING.typingMs, expire));
    else this.typists.delete(viewer);
    if (typing !== Boolean(cancelExpiry)) this.bulletin.changed();
  }
}

function firstFew(viewers: Iterable<Attendee>): Person[] {
  const people: Person[] = [];
  for (const { person } of viewers) {
    if (people.push(person) === LIMITS.namedPeople) break;
  }
  return people;
}
