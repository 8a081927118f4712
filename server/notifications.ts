/** Loads the notifier only when a server has somebody to tell. */

import type { Services } from "./commands/caller.ts";
import { misconfigured } from "./common/errors.ts";
import type { DataDir } from "./data-dir.ts";
import type { Notifier } from "./notify/notifier.ts";
import type { Settings } from "./options.ts";
import type { Webhook } from "./outbox/signed-post.ts";
import { type Deps, joinHooks } from "./session/index.ts";

export class Notifications {
  private loading: Promise<Notifier> | undefined;
  private readonly webhook: Webhook | undefined;
  private started = false;

  constructor(
    private readonly settings: Settings,
    private readonly deps: Deps,
    private readonly services: Services,
    dataDir: DataDir | undefined,
  ) {
    if (!settings.webhook) return;
    // A cluster's nodes have a data directory each, and the receiver can check only one secret.
    const secret = settings.webhook.secret ?? (settings.cluster ? undefined : dataDir?.webhookSecret());
    if (!secret) throw misconfigured("On this server, --webhook needs a secret in PIER_WEBHOOK_SECRET.");
    this.webhook = { name: "The webhook", url: settings.webhook.url, secret };
  }

  /** Call this before sessions are recovered, since an interrupted run is an event too. */
  async loadIfNeeded(): Promise<void> {
    const { store } = this.deps;
    // In a cluster, somebody can subscribe on another node at any time.
    const mayBeNeeded = this.webhook || this.settings.cluster || (await store.hasSubscriptions());
    if (mayBeNeeded || (await store.records({ kind: "notification", limit: 1 })).length > 0) await this.load();
  }

  load(): Promise<Notifier> {
    this.loading ??= import("./notify/notifier.ts").then(async ({ Notifier }) => {
      const { cluster, resumeWithinMs } = this.settings;
      const resumes = cluster !== undefined || resumeWithinMs !== undefined;
      const notifier = new Notifier(this.services, { webhook: this.webhook, resumes });
      this.deps.hooks = joinHooks(this.deps.hooks, notifier);
      if (this.started) notifier.start();
      return notifier;
    });
    return this.loading;
  }

  async start(): Promise<void> {
    this.started = true;
    (await this.loading)?.start();
  }

  async stop(): Promise<void> {
    this.started = false;
    (await this.loading)?.stop();
  }
}
