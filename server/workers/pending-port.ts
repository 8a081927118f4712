import type { Cancel } from "../common/clock.ts";
import type { Port } from "../common/port/port.ts";
import type { ToAgent } from "../common/port/to-agent.ts";

/** A port whose far end is not chosen yet. It keeps what is sent until there is one. */
export class PendingPort implements Port {
  closed = false;
  /** Called if the port is closed before it is connected. */
  withdraw: Cancel | undefined;
  private port: Port | undefined;
  private readonly held: ToAgent[] = [];

  /** Does nothing if the port has been closed meanwhile. */
  connect(open: () => Port): void {
    if (this.closed) return;
    this.port = open();
    for (const message of this.held.splice(0)) this.port.send(message);
  }

  send(message: ToAgent): void {
    if (this.port) this.port.send(message);
    else this.held.push(message);
  }

  close(): void {
    this.closed = true;
    if (this.port) void this.port.close();
    else this.withdraw?.();
  }
}
