/** The sessions that this node owns: how it takes them, publishes them and gives them up. */

import { setTimeout as delay } from "node:timers/promises";
import { PierError } from "../../protocol/errors.ts";
import { resumeUnattended } from "../session/driving.ts";
import type { Session } from "../session/session.ts";
import { Elsewhere } from "../session/tenancy.ts";
import type { Holding, Leases } from "../store/leases.ts";
import { chatNeedsAttention } from "../store/store.ts";
import { subjectOf } from "./bus.ts";
import type { CatchUp, FromOwner } from "./messages.ts";
import { NO_DATABASE, type Node, unavailable } from "./node.ts";
import { Uplink } from "./uplink.ts";

const VACATE_ATTEMPTS = 30;
const VACATE_INTERVAL_MS = 100;

/** An orphan that was looked at and is unchanged is left alone for this long. */
const REVISIT_MS = 60_000;

export class Holdings {
  private readonly owned = new Map<string, { epoch: number; uplink?: Uplink }>();
  private readonly visited = new Map<string, number>();

  /** @param tellHere Passes a message to this node's own relay, which the bus does not. */
  constructor(
    private readonly node: Node,
    private readonly leases: <Value>(use: (leases: Leases) => Promise<Value>) => Promise<Value>,
    private readonly tellHere: (session: string, message: FromOwner) => void,
  ) {}

  /** One that no node can run is still taken for a command, such as the one that moves it. */
  async acquire(session: string, insist: boolean): Promise<number> {
    while (true) {
      const holding = await this.node.holdingOf(session);
      const { id } = this.node;
      if (!id) throw unavailable(NO_DATABASE);
      if (holding.owner && holding.owner !== id) throw new Elsewhere(holding.owner);
      const better = !insist && !(await this.hasDirectory(holding.cwd)) && (await this.node.whoHas(holding.cwd));
      if (better) throw new Elsewhere(better);

      const epoch = await this.leases((leases) => leases.take(holding, id));
      if (epoch === undefined || this.node.id !== id) continue;
      this.owned.set(session, { epoch });
      return epoch;
    }
  }

  async checkUnowned(session: string): Promise<void> {
    const { owner } = await this.node.holdingOf(session);
    if (owner && owner !== this.node.id) throw new Elsewhere(owner);
  }

  async vacate(session: string): Promise<void> {
    for (let attempt = 0; attempt < VACATE_ATTEMPTS; attempt++) {
      const { owner } = await this.node.holdingOf(session);
      if (!owner || owner === this.node.id) return;
      this.node.send(owner, { type: "letGo", session });
      await delay(VACATE_INTERVAL_MS);
    }
    throw new PierError("busy", "The session is in use on another node. Try again when it is idle.");
  }

  opened(session: Session): void {
    const { id, gallery } = session;
    const held = this.owned.get(id);
    if (!held) return;
    held.uplink = new Uplink(gallery, (message) => {
      this.node.bus.publish(subjectOf("session", id), message);
      this.tellHere(id, message);
    });
    this.takeUp(session);
  }

  async release(session: string): Promise<void> {
    const held = this.owned.get(session);
    if (!held) return;
    this.owned.delete(session);
    held.uplink?.close();
    // If this fails, the lease is about to end.
    await this.leases((leases) => leases.release(session, held.epoch)).catch(() => {});
    if (!this.owned.has(session)) held.uplink?.released();
  }

  catchUp(session: string): CatchUp | undefined {
    return this.owned.get(session)?.uplink?.catchUp();
  }

  beat(): void {
    for (const [session, { uplink }] of this.owned) {
      uplink?.beat();
      // No other node can send it a command here.
      if (!this.node.bus.connected) void this.node.sessions.letGo(session);
    }
  }

  /** Takes over what dead nodes have left, if this node has its directory. Loading a session recovers it. */
  async adoptOrphans(): Promise<void> {
    const { sessions, environment } = this.node;
    const { withinMs } = sessions.resumer;
    const now = environment.clock.now();
    for (const [key, at] of this.visited) if (now - at > REVISIT_MS) this.visited.delete(key);

    const orphans = await this.leases((leases) =>
      leases.orphans(withinMs === undefined ? Number.MAX_SAFE_INTEGER : now - withinMs),
    );
    for (const orphan of orphans) {
      const key = `${orphan.id} ${orphan.aliveAt}`;
      if (sessions.closing || this.visited.has(key)) continue;
      this.visited.set(key, now);
      await this.adopt(orphan).catch((err: unknown) => {
        if (err instanceof PierError && err.code === "unavailable") this.visited.delete(key);
        else environment.log.warn({ session: orphan.id, err }, "could not take a session over");
      });
    }
  }

  hasDirectory(cwd: string): Promise<boolean> {
    return this.node.environment.directories.resolve(cwd).then(Boolean, () => false);
  }

  private async adopt({ id, cwd }: Holding): Promise<void> {
    if (await this.hasDirectory(cwd)) await this.node.sessions.use(id, () => undefined);
  }

  /** Goes on with what the last owner has left, whatever it was that brought the session here. */
  private takeUp({ id, ledger: { state }, lacksDirectory }: Session): void {
    const { sessions, environment } = this.node;
    if (chatNeedsAttention(state)) environment.chat?.attend(id);
    if (!state.interruption || lacksDirectory) return;
    if (!state.interruption.clean) return void sessions.resumer.attempt(id);
    sessions
      .use(id, (session) => resumeUnattended(session, 0))
      .catch((err: unknown) => environment.log.warn({ session: id, err }, "could not go on with a queue"));
  }
}
