/** Who is watching a session, and who is typing. */

import { LIMITS, TIMING } from "../../../protocol/limits.ts";
import type { Person, Presence } from "../../../protocol/people.ts";
import type { Cancel, Clock } from "../../common/clock.ts";
import type { Recipient } from "./fanout.ts";
import { ThrottledValue } from "./throttled-value.ts";

export interface Viewer {
  /** Where the viewer's frames are sent. */
  readonly recipient: Recipient;
  /** Not a getter: an object literal that has one takes several times the memory, and every viewer has such an object. */
  person(): Person;
  /** Called when the session has been deleted. The viewer is already detached from it. */
  deleted(session: string): void;
}

export class PresenceTracker {
  /** In the order of arrival. */
  readonly present = new Set<Viewer>();
  readonly updates: ThrottledValue;
  /**
   * Each person's connections, by the person's id, with the newest last. A person who has reconnected has two until the
   * old connection is found to be dead.
   */
  private readonly connections = new Map<string, Viewer[]>();
  private readonly typists = new Map<Viewer, Cancel>();

  constructor(
    private readonly clock: Clock,
    session: string,
    /** Adds the people who watch on other nodes. */
    addOtherNodes = (here: Presence): Presence => here,
  ) {
    this.updates = new ThrottledValue(clock, () => ({
      type: "presence",
      session,
      presence: addOtherNodes(this.summary),
    }));
  }

  get summary(): Presence {
    const { connections, typists } = this;
    return { count: connections.size, people: firstFew(this.newestOfEach()), typing: firstFew(typists.keys()) };
  }

  join(viewer: Viewer): void {
    if (!this.present.has(viewer)) {
      const { id } = viewer.person();
      // Spreading would give each person's array room for more than a dozen connections.
      this.connections.set(id, (this.connections.get(id) ?? []).concat(viewer));
      this.updates.changed();
    }
    this.present.add(viewer);
    this.updates.admit(viewer.recipient);
  }

  leave(viewer: Viewer): void {
    this.setTyping(viewer, false);
    this.updates.remove(viewer.recipient);
    if (!this.present.delete(viewer)) return;
    const { id } = viewer.person();
    const others = this.connections.get(id)?.filter((other) => other !== viewer) ?? [];
    if (others.length > 0) this.connections.set(id, others);
    else this.connections.delete(id);
    this.updates.changed();
  }

  setTyping(viewer: Viewer, typing: boolean): void {
    const cancelExpiry = this.typists.get(viewer);
    cancelExpiry?.();
    const expire = (): void => this.setTyping(viewer, false);
    if (typing) this.typists.set(viewer, this.clock.after(TIMING.typingMs, expire));
    else this.typists.delete(viewer);
    if (typing !== Boolean(cancelExpiry)) this.updates.changed();
  }

  private *newestOfEach(): Generator<Viewer> {
    for (const viewers of this.connections.values()) yield* viewers.slice(-1);
  }
}

/**
 * Merges the presence of several nodes, counting each person once. A duplicate can be detected only among the people
 * who are listed by name.
 */
export function mergePresence(all: Presence[]): Presence {
  const named = all.flatMap(({ people }) => people);
  const people = distinct(named);
  return {
    count: all.reduce((total, { count }) => total + count, people.length - named.length),
    people: people.slice(0, LIMITS.namedPeople),
    typing: distinct(all.flatMap(({ typing }) => typing)).slice(0, LIMITS.namedPeople),
  };
}

function distinct(people: Person[]): Person[] {
  return people.filter(({ id }, index) => people.findIndex((other) => other.id === id) === index);
}

function firstFew(viewers: Iterable<Viewer>): Person[] {
  const people: Person[] = [];
  for (const viewer of viewers) {
    if (people.push(viewer.person()) === LIMITS.namedPeople) break;
  }
  return people;
}
