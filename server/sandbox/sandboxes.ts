/** Runs everything that touches a sandboxed session's directory inside that session's sandbox. */

import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { FILES } from "../../local/paths.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { settlesWithin } from "../common/clock.ts";
import type { PierEntry } from "../common/entries.ts";
import { noSuchSession } from "../common/errors.ts";
import { newId } from "../common/ids.ts";
import { type AgentControl, AgentFailure, type Port, type PortListener } from "../common/port/port.ts";
import type { Sandboxed } from "../common/sandbox.ts";
import { SessionFolders } from "../common/session-folders.ts";
import type { Deps, Sessions } from "../session/index.ts";
import { heapFlags } from "../workers/heap-flags.ts";
import type { PlainPiOptions } from "../workers/messages.ts";
import { PendingPort } from "../workers/pending-port.ts";
import type { Operation, OperationParams, OperationResult } from "../workflow/operation-schemas.ts";
import type { Sandboxing } from "../workflow/sandboxing.ts";
import type { ProcessListener, TerminalHost } from "../workspace/terminals/process.ts";
import { SandboxFolders } from "./folders.ts";
import { explainFailure, Launch } from "./launch.ts";
import { readPiSetUp } from "./pi-set-up.ts";
import { type Places, policyFor, SUPERVISOR } from "./policy.ts";
import { RunningSandboxes } from "./running.ts";
import { SANDBOX_TIMING, Supervisor } from "./supervisor.ts";
import { SandboxTerminals } from "./terminals.ts";

/** A little longer than a sandbox itself waits for a checkpoint. A run that is stopped must end within five seconds. */
const WAIT_MS = { before: 8000, after: 4000 };

export interface SandboxSettings {
  /** A real path. */
  dataDir: string;
  /** The domains that every sandbox may reach. */
  domains: string[];
  pi: PlainPiOptions;
  /** The most sandboxes that run at once. */
  limit: number;
}

export class Sandboxes implements Sandboxing {
  readonly folders: SandboxFolders;
  private readonly attachments: SessionFolders;
  private readonly emptyFolder: string;
  private readonly running: RunningSandboxes;
  /** Every launch of a session that has yet to end, with those that have failed or are being stopped. */
  private readonly launches = new Map<Launch, string>();
  private readonly removals = new Set<Promise<void>>();

  constructor(
    private readonly deps: Deps,
    private readonly sessions: Sessions,
    readonly settings: SandboxSettings,
  ) {
    const folder = join(settings.dataDir, FILES.sandboxes);
    this.folders = new SandboxFolders(folder, (session) => this.stop(session));
    this.emptyFolder = join(folder, "empty");
    this.attachments = new SessionFolders(join(settings.dataDir, FILES.attachments));
    this.running = new RunningSandboxes(deps.clock, settings.limit, (session, ended) => this.start(session, ended));
  }

  /** Opens a port to a worker in the session's sandbox. */
  connect(session: Sandboxed, control: AgentControl, listener: PortListener): Port {
    const { supervisor, release } = this.running.use(session, control);
    const pending = new PendingPort();
    supervisor
      .then((started) => pending.connect(() => started.connect(listener)))
      .catch((error: unknown) =>
        listener.lost(error instanceof PierError ? error : new AgentFailure(messageOf(error))),
      );
    const close = (): void => {
      pending.close();
      release();
    };
    return { send: (message) => pending.send(message), close };
  }

  async with<Value>(session: Sandboxed, work: (supervisor: Supervisor) => Promise<Value>): Promise<Value> {
    const { supervisor, release } = this.running.use(session);
    return supervisor.then(work).finally(release);
  }

  operate<Name extends Operation>(
    session: Sandboxed,
    name: Name,
    params: OperationParams<Name>,
  ): Promise<OperationResult<Name>> {
    return this.with(
      session,
      (supervisor) => supervisor.request(name, params as never) as Promise<OperationResult<Name>>,
    );
  }

  startTerminals(session: Sandboxed, listener: ProcessListener): TerminalHost {
    return new SandboxTerminals(this.running.use(session), listener);
  }

  async beforeTools(session: Sandboxed, prompt: string | undefined): Promise<void> {
    const taking = this.with(session, (supervisor) =>
      supervisor.request("beforeTools", prompt === undefined ? {} : { prompt }),
    );
    await settlesWithin(this.deps.clock, WAIT_MS.before, taking);
  }

  async beforeShell(session: Sandboxed): Promise<void> {
    const taking = this.with(session, (supervisor) => supervisor.request("beforeShell", {}));
    await settlesWithin(this.deps.clock, WAIT_MS.before, taking);
  }

  async afterWork(session: string): Promise<PierEntry[]> {
    const asking = (await this.running.find(session))?.request("afterWork", {}).catch(() => []);
    const notices = asking && (await settlesWithin(this.deps.clock, WAIT_MS.after, asking)) ? await asking : [];
    return notices.map(({ code, text }) => ({ type: "notice", code, text }));
  }

  async sessionEnded(session: string, deleted: boolean): Promise<void> {
    const ending = (deleted ? this.folders.remove(session) : this.stop(session)).catch((err: unknown) =>
      this.deps.log.warn({ session, err }, "could not remove a sandbox's files"),
    );
    this.removals.add(ending);
    await ending.finally(() => this.removals.delete(ending));
  }

  /** Tells a sandbox that is running of a change to its session's domains. */
  async allow(session: string, domains: string[]): Promise<void> {
    await (await this.running.find(session))?.launch.allow([...this.settings.domains, ...domains]);
  }

  /** Starts a sandbox that does nothing. Resolves with what to install or change, or with null if it worked. */
  async findProblem(): Promise<string | null> {
    if (process.platform !== "linux") return "The sandbox could not start, since Pier has one only on Linux.";
    const trial = newId();
    try {
      const failure = await this.runOnce(trial, [process.execPath, "--version"], {}, SANDBOX_TIMING.silenceMs);
      return failure === null ? null : explainFailure(failure);
    } catch (error) {
      return messageOf(error);
    } finally {
      await this.folders.remove(trial);
    }
  }

  /** Runs one program in a sandbox that has no network. Resolves with what it printed if it failed, and else with null. */
  async runOnce(session: string, command: string[], places: Partial<Places>, limitMs: number): Promise<string | null> {
    const launch = await this.launch(session, command, places, []);
    launch.pipe.resume();
    if (await settlesWithin(this.deps.clock, limitMs, launch.ended)) {
      const { succeeded, stderr } = await launch.ended;
      return succeeded ? null : stderr;
    }
    await launch.stop();
    return "it took too long";
  }

  async close(): Promise<void> {
    await Promise.all([this.running.close(), ...this.removals]);
    await Promise.all([...this.launches.keys()].map((launch) => launch.stop()));
  }

  private async start({ id, cwd, sandbox }: Sandboxed, ended: () => void): Promise<Supervisor> {
    const { domains, pi } = this.settings;
    const { readable, hidden, files: piFiles, warnings } = await readPiSetUp(pi);
    const attachments = this.attachments.folderOf(id);
    await mkdir(attachments, { recursive: true, mode: 0o700 });
    const places = { readable: [attachments, ...readable], hidden, writable: [sandbox.root] };
    const launch = await this.launch(id, SUPERVISOR, places, [...domains, ...sandbox.allowedDomains]);
    const start = { session: id, cwd, pi, piFiles, warnings, workerFlags: heapFlags() };
    return new Supervisor(this.deps, launch, start, ended);
  }

  private async launch(session: string, command: string[], given: Partial<Places>, domains: string[]): Promise<Launch> {
    const own = { dataDir: this.settings.dataDir, privateFolder: this.folders.folderOf(session) };
    const policy = await policyFor(command, { ...own, readable: [], hidden: [], writable: [], ...given }, domains);
    await mkdir(this.emptyFolder, { recursive: true, mode: 0o700 });
    if (this.folders.removing.has(session)) throw noSuchSession(session);

    const launch = new Launch(policy, this.emptyFolder, (host) => this.noteRefusal(session, host));
    this.launches.set(launch, session);
    void launch.ended.then(() => this.launches.delete(launch));
    return launch;
  }

  private async stop(session: string): Promise<void> {
    await this.running.stop(session);
    const remaining = [...this.launches].filter(([, owner]) => owner === session);
    await Promise.all(remaining.map(([launch]) => launch.stop()));
  }

  private noteRefusal(id: string, host: string): void {
    const noting = this.sessions.use(id, (session) =>
      session.storeRecords(({ sandbox }) => {
        if (!sandbox) return {};
        const others = sandbox.refusedHosts.filter((other) => other !== host);
        const refusedHosts = [...others, host].slice(-LIMITS.refusedHosts);
        return { state: { sandbox: { ...sandbox, refusedHosts } } };
      }),
    );
    noting.catch((err: unknown) => this.deps.log.warn({ session: id, host, err }, "could not note a refused host"));
  }
}
