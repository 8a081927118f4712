/** Sockets between real clients and a real connection, with every fault that a network has and some that it has not. */

import { Expander, encodeFrame, FrameReader } from "../../../protocol/index.ts";

/** One direction of a socket. It keeps its order, as TCP does. */
class Lane {
  queue = [];
  held = false;
  timer = undefined;

  constructor(random, deliver) {
    Object.assign(this, { random, deliver });
  }

  get bytes() {
    return this.queue.reduce((total, chunk) => total + chunk.length, 0);
  }

  push(chunk) {
    this.queue.push(chunk);
    this.flow();
  }

  flow() {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      while (!this.held && this.queue.length > 0) this.deliver(this.queue.shift());
    }, this.random.below(20));
  }
}

export function socketClass(world) {
  return class extends EventTarget {
    open = true;
    reader = new FrameReader();
    expander = new Expander();
    /** Bytes of the server's stream that have arrived, before any were dropped or repeated. */
    arrived = 0;
    acks = new FrameReader();
    delayed = [];

    constructor() {
      super();
      this.up = new Lane(world.random, (chunk) => this.reachServer(chunk));
      this.down = new Lane(world.random, (chunk) => this.reachClient(chunk));
      setTimeout(() => this.connect(), world.random.below(20));
    }

    connect() {
      if (!this.open || !world.server?.ready) return this.cut();
      const { down } = this;
      this.server = world.server;
      this.connection = this.server.accept({
        send: (bytes) => down.push(bytes),
        get bufferedAmount() {
          return down.bytes;
        },
        ping() {},
        pause() {},
        resume() {},
        close: () => this.cut(),
        terminate: () => this.cut(),
      });
      world.sockets.add(this);
      this.dispatchEvent(new Event("open"));
    }

    send(bytes) {
      this.up.push(bytes);
    }

    close() {
      this.cut();
    }

    cut() {
      if (!this.open) return;
      this.open = false;
      world.sockets.delete(this);
      if (this.server?.alive) this.connection.closed();
      this.dispatchEvent(Object.assign(new Event("close"), { code: 1006 }));
    }

    stall(ms) {
      this.down.held = true;
      setTimeout(() => {
        if (this.connection.sender.congested) world.count("viewers left behind");
        this.down.held = false;
        this.down.flow();
      }, ms);
    }

    /** Loses everything from now on, and tells nobody. */
    swallow() {
      this.up.held = true;
      this.down.deliver = () => {};
    }

    reachServer(chunk) {
      if (!this.open || !this.server.alive) return;
      for (const message of this.acks.read(chunk)) {
        // The client counts the stream as it was tampered with.
        this.connection.receive(encodeFrame(message.type === "ack" ? { ...message, bytes: this.arrived } : message));
      }
    }

    reachClient(chunk) {
      if (!this.open || !this.server.alive) return;
      this.arrived += chunk.length;
      for (const message of this.reader.read(chunk)) {
        for (const passed of this.tamper(this.expander.expand(message))) {
          this.dispatchEvent(new MessageEvent("message", { data: encodeFrame(passed).buffer }));
        }
      }
      if (this.open) this.connection.sender.acknowledge(this.arrived);
    }

    tamper(message) {
      const late = world.random.chance(0.3) ? this.delayed.splice(0) : [];
      const isProgress = message.type === "append" || message.type === "tail";
      if (world.calm || !(isProgress || message.type === "snapshot") || !world.random.chance(0.06)) {
        return [message, ...late];
      }
      const fault = world.random.pick(["dropped", "repeated", "reordered"]);
      world.count(`${isProgress ? "progress" : "snapshots"} ${fault}`);
      if (fault === "reordered") this.delayed.push(message);
      return fault === "repeated" ? [message, message] : [];
    }
  };
}
