/** The server's figures, for Prometheus. Each server has its own registry, since a process can hold several. */

import { monitorEventLoopDelay } from "node:perf_hooks";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Meter } from "./session/index.ts";
import type { WorkerPool } from "./workers/pool.ts";

/** The event loop's delay is sampled by a timer. Each sample includes the timer's period, which is subtracted. */
const SAMPLE_MS = 50;

export interface SessionCounts {
  connections: number;
  loaded: number;
  running: number;
}

export class Metrics implements Meter {
  private readonly registry = new Registry();
  private readonly loop = monitorEventLoopDelay({ resolution: SAMPLE_MS });
  private readonly counters = {
    runs: new Counter(this.named("runs_total", "Runs that have ended.")),
    resyncs: new Counter(
      this.named("resyncs_total", "Snapshots sent to viewers that had fallen behind or missed progress."),
    ),
  };
  private readonly writes = new Histogram({
    ...this.named("store_write_seconds", "How long a durable write to a session takes."),
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5],
  });
  private readonly gauges = {
    connections: new Gauge(this.named("connections", "Open sockets and HTTP streams.")),
    loaded: new Gauge(this.named("sessions_loaded", "Sessions in memory.")),
    running: new Gauge(this.named("sessions_running", "Sessions with a run in progress.")),
    memory: new Gauge(this.named("resident_memory_bytes", "The process's resident memory.")),
    delay: new Gauge({
      ...this.named("event_loop_delay_seconds", "How late timers were since the last scrape."),
      labelNames: ["quantile"],
    }),
  };

  /** @param pool Undefined if the agents run in this process. There are then no figures for workers. */
  constructor(pool: WorkerPool | undefined) {
    this.loop.enable();
    if (pool) this.measureWorkers(pool);
  }

  count(what: keyof Metrics["counters"]): void {
    this.counters[what].inc();
  }

  wrote(ms: number): void {
    this.writes.observe(ms / 1000);
  }

  async scrape({ connections, loaded, running }: SessionCounts): Promise<{ type: string; text: string }> {
    const { gauges, loop, registry } = this;
    gauges.connections.set(connections);
    gauges.loaded.set(loaded);
    gauges.running.set(running);
    gauges.memory.set(process.memoryUsage.rss());
    for (const quantile of [0.5, 0.99, 1]) {
      gauges.delay.set({ quantile }, Math.max(0, loop.percentile(quantile * 100) / 1e6 - SAMPLE_MS) / 1000);
    }
    loop.reset();
    return { type: registry.contentType, text: await registry.metrics() };
  }

  close(): void {
    this.loop.disable();
  }

  private measureWorkers(pool: WorkerPool): void {
    new Gauge({
      ...this.named("workers", "Worker processes, by their kind: shared, own, job or spare."),
      labelNames: ["kind"],
      collect(): void {
        for (const [kind, count] of Object.entries(pool.counts)) this.set({ kind }, count);
      },
    });
    new Gauge(this.named("workers_limit", "The most workers that sessions may use.")).set(pool.status().limit);
    new Gauge({
      ...this.named("sessions_waiting_for_worker", "Sessions whose agents wait because every worker is busy."),
      collect(): void {
        this.set(pool.status().waiting);
      },
    });
    new Counter({
      ...this.named("worker_failures_total", "Workers that exited, ran out of memory, or were killed for being stuck."),
      collect(): void {
        this.reset();
        this.inc(pool.failures);
      },
    });
  }

  private named(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `pier_${name}`, help, registers: [this.registry] };
  }
}
