/** Connects one of pi's sessions to Pier, when it starts or when the person types `/pier`, and shows how that stands. */

import type { SessionShutdownEvent, SessionStartEvent } from "@earendil-works/pi-coding-agent";
import { OFF_MARKER } from "../../local/pier-entries.ts";
import { messageOf } from "../../protocol/errors.ts";
import { isLoopback } from "../../protocol/reach.ts";
import { locateServer } from "../cli/holder.ts";
import { Hold, type HoldOptions } from "./hold.ts";
import type { Pi } from "./pi.ts";
import type { ProcessState } from "./process-state.ts";
import { drawLink, statusOf } from "./screen.ts";
import { choose, share } from "./sharing.ts";

const KEY = "pier";

const USAGE = "Use /pier, /pier off, /pier share [viewer|driver] [NAME], /pier allow or /pier deny.";

export class Connection {
  private current: Hold | undefined;

  constructor(
    private readonly pi: Pi,
    private readonly shared: ProcessState,
  ) {}

  /** Undefined unless the session is connected. */
  get hold(): Hold | undefined {
    return this.current?.mirror.closed ? undefined : this.current;
  }

  /** @param taken What `pier pi --session` has passed on, if this is the session that it has taken. */
  start({ reason }: SessionStartEvent, taken: Pick<HoldOptions, "holder" | "approvals">): void {
    const { reloading: previous, lastSession } = this.shared;
    this.shared.reloading = undefined;
    this.connect(reason === "reload" ? { previous } : { ...taken, from: lastSession, forked: reason === "fork" });
  }

  async shutDown({ reason }: SessionShutdownEvent): Promise<void> {
    const { hold } = this;
    if (reason === "reload") this.shared.reloading = hold?.passOn();
    else hold?.end();
    if (reason === "quit") await hold?.beforeExit();
  }

  async command(text: string): Promise<void> {
    const [verb = "", ...words] = text.trim().split(/\s+/);
    try {
      const said = await this.run(verb.toLowerCase(), words);
      if (said) this.say(said, "info");
    } catch (error) {
      this.say(messageOf(error), "error");
    }
  }

  /** The link holds a token, so it stays on the screen only until the next prompt. */
  hideLink(): void {
    this.pi.context.ui.setWidget(KEY, undefined);
  }

  private async run(verb: string, words: string[]): Promise<string | undefined> {
    const { hold } = this;
    this.hideLink();
    if (verb === "" || verb === "on") return this.turnOn();
    if (verb === "off") return this.turnOff();
    if (!["share", "allow", "deny"].includes(verb)) throw new Error(USAGE);
    if (!hold) throw new Error("This session is not connected. Type /pier first.");
    if (verb !== "share") return choose(hold, verb === "allow");
    const url = await share(hold, words);
    const isDriver = words[0]?.toLowerCase() === "driver";
    this.showLink(
      url,
      isDriver ? "Whoever has this link can run any command on this machine." : "A link for watching.",
    );
  }

  private turnOn(): undefined {
    const { base, token } = locateServer();
    if (this.hold?.stage.name === "takenOver") this.hold.end();
    const { session } = this.hold ?? this.connect({});
    this.showLink(`${base}/#${new URLSearchParams({ token, session })}`, "Your own link. For others, use /pier share.");
  }

  private turnOff(): string {
    const { hold, shared, pi } = this;
    shared.isOn = false;
    if (!hold) return "This session is not connected.";
    pi.api.appendEntry(OFF_MARKER);
    hold.end();
    shared.drivers.delete(hold.session);
    pi.context.ui.setStatus(KEY, undefined);
    return "Disconnected. Pier keeps the session as it is now.";
  }

  private connect(how: Omit<HoldOptions, "drivers" | "changed" | "leftBranch">): Hold {
    const { pi, shared } = this;
    const session = pi.context.sessionManager.getSessionId();
    const drivers = shared.drivers.get(session) ?? new Set();
    shared.drivers.set(session, drivers);
    shared.lastSession = session;
    shared.isOn = true;
    const leftBranch = (): void => {
      const advice = `To go on from there, use: pier pi --session ${session}`;
      if (this.hold)
        this.say(`The session had gone on in Pier. That part is kept, as another branch. ${advice}`, "warning");
    };
    this.current = new Hold(pi, { ...how, drivers, leftBranch, changed: () => this.showStatus() });
    this.showStatus();
    return this.current;
  }

  private showStatus(): void {
    const { hold } = this;
    if (!hold) return;
    this.pi.context.ui.setStatus(KEY, statusOf(hold));
    if (hold.stage.name === "failed") this.say(`Pier is disconnected. ${hold.stage.reason}`, "warning");
  }

  private showLink(url: string, caption: string): void {
    const reach = isLoopback(url) ? " It works only on this machine; see --public-url." : "";
    this.pi.context.ui.setWidget(KEY, () => drawLink(url, caption + reach));
  }

  /** Viewers see other extensions' notifications, but not these. */
  private say(text: string, level: "info" | "warning" | "error"): void {
    (this.hold?.mirror.dialogs.local ?? this.pi.context.ui).notify(text, level);
  }
}
