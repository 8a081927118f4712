/** The connection to Pier's server. An editor stays open for days, and may start before the server does. */

import { type Pier, PierError } from "../../index.ts";
import { connectTo, locate, type ServerLocation } from "../locate.ts";

export class ServerConnection {
  private pier: Pier | undefined;
  private connecting: Promise<Pier> | undefined;
  private closed = false;

  constructor(private readonly where: ServerLocation) {}

  /** Connects on first use. After a failure or a refused token, the next call looks for the server afresh. */
  async client(): Promise<Pier> {
    if (this.pier && this.pier.status !== "closed") return this.pier;
    this.connecting ??= this.connect().finally(() => {
      this.connecting = undefined;
    });
    return this.connecting;
  }

  close(): void {
    this.closed = true;
    this.pier?.close();
  }

  private async connect(): Promise<Pier> {
    this.pier = await connectTo(locate(this.where));
    if (!this.closed) return this.pier;
    this.pier.close();
    throw new PierError("closed", "The editor has gone.");
  }
}
