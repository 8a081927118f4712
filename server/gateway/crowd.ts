/** Everything that a server keeps open: sockets, and HTTP responses that stream. */

import { PierError } from "../../protocol/errors.ts";

export interface Member {
  fail(reason: PierError): void;
}

export class Crowd {
  readonly members = new Set<Member>();

  constructor(private readonly limit: number) {}

  checkRoom(): void {
    if (this.members.size < this.limit) return;
    const advice = "Try again later, or start it with a higher --max-connections.";
    throw new PierError("too_many_connections", `The server has its ${this.limit} connections. ${advice}`);
  }

  dismiss(reason: PierError): void {
    for (const member of this.members) member.fail(reason);
  }
}
