/** Runs everything that touches a sandboxed session's directory inside that session's sandbox. */

import { execFile } from "node:child_process";
import { mkdir, rm } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import { promisify } from "node:util";
import { FILES } from "../../local/paths.ts";
import { messageOf, PierError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { settlesWithin } from "../common/clock.ts";
import type { PierEntry } from "../common/entries.ts";
import { newId } from "../common/ids.ts";
import { type AgentControl, AgentFailure, type Port, type PortListener } from "../common/port/port.ts";
import type { Sandboxed } from "../common/sandbox.ts";
import { SessionFolders } from "../common/session-folders.ts";
import type { Deps, Sessions } from "../session/index.ts";
import type { PlainPiOptions } from "../workers/messages.ts";
import { PendingPort } from "../workers/pending-port.ts";
import type { Operation, OperationParams, OperationResult } from "../workflow/operation-schemas.ts";
import type { Sandboxing } from "../workflow/sandboxing.ts";
import type { ProcessListener, TerminalHost } from "../workspace/terminals/process.ts";
import { explainFailure, Launch } from "./launch.ts";
import { readPiSetUp } from "./pi-set-up.ts";
import { policyFor, SUPERVISOR } from "./policy.ts";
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
  /** Holds a folder for each clone. */
  readonly clones: string;
  private readonly privateFolders: SessionFolders;
  private readonly attachments: SessionFolders;
  private readonly emptyFolder: string;
  private readonly running: RunningSandboxes;
  private readonly removals = new Set<Promise<void>>();

  constructor(
    private readonly deps: Deps,
    private readonly sessions: Sessions,
    readonly settings: SandboxSettings,
  ) {
    const folder = join(settings.dataDir, FILES.sandboxes);
    this.clones = join(folder, "clones");
    this.privateFolders = new SessionFolders(join(folder, "sessions"));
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
    await settlesWithin(
      this.deps.clock,
      WAIT_MS.before,
      this.with(session, (supervisor) => supervisor.request("beforeShell", {})),
    );
  }

  async afterWork(session: string): Promise<PierEntry[]> {
    const asking = (await this.running.find(session))?.request("afterWork", {}).catch(() => []);
    const notices = asking && (await settlesWithin(this.deps.clock, WAIT_MS.after, asking)) ? await asking : [];
    return notices.map(({ code, text }) => ({ type: "notice", code, text }));
  }

  async sessionEnded(session: string, cwd: string, deleted: boolean): Promise<void> {
    const ending = this.running
      .stop(session)
      .then(() => (deleted ? this.removeFiles(session, cwd) : undefined))
      .catch((err: unknown) => this.deps.log.warn({ session, err }, "could not remove a sandbox's files"));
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
    const { dataDir } = this.settings;
    const privateFolder = this.privateFolders.folderOf(`trial ${newId()}`);
    try {
      const policy = await policyFor(
        [process.execPath, "--version"],
        { dataDir, privateFolder, readable: [], writable: [] },
        [],
      );
      await mkdir(this.emptyFolder, { recursive: true });
      const launch = new Launch(policy, this.emptyFolder, () => {});
      launch.pipe.resume();
      if (!(await settlesWithin(this.deps.clock, SANDBOX_TIMING.silenceMs, launch.ended))) {
        await launch.stop();
        return explainFailure("it took too long");
      }
      const { succeeded, stderr } = await launch.ended;
      return succeeded ? null : explainFailure(stderr);
    } catch (error) {
      return messageOf(error);
    } finally {
      await rm(privateFolder, { recursive: true, force: true });
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.running.close(), ...this.removals]);
  }

  private async start({ id, cwd, sandbox }: Sandboxed, ended: () => void): Promise<Supervisor> {
    const { dataDir, domains, pi } = this.settings;
    const setUp = await readPiSetUp(pi);
    const attachments = this.attachments.folderOf(id);
    for (const folder of [attachments, this.emptyFolder]) await mkdir(folder, { recursive: true, mode: 0o700 });
    const places = {
      dataDir,
      privateFolder: this.privateFolders.folderOf(id),
      readable: [attachments, ...setUp.readable],
      writable: [sandbox.root],
    };
    const policy = await policyFor(SUPERVISOR, places, [...domains, ...sandbox.allowedDomains]);
    const launch = new Launch(policy, this.emptyFolder, (host) => this.noteRefusal(id, host));
    return new Supervisor(
      this.deps,
      launch,
      { session: id, cwd, pi, piFiles: setUp.files, warnings: setUp.warnings },
      ended,
    );
  }

  private noteRefusal(id: string, host: string): void {
    const noting = this.sessions.use(id, (session) =>
      session.storeRecords(({ sandbox }) => {
        if (!sandbox) return {};
        const refusedHosts = [...sandbox.refusedHosts.filter((other) => other !== host), host].slice(
          -LIMITS.refusedHosts,
        );
        return { state: { sandbox: { ...sandbox, refusedHosts } } };
      }),
    );
    noting.catch((err: unknown) => this.deps.log.warn({ session: id, host, err }, "could not note a refused host"));
  }

  /** Forks share a clone, so it goes with the last of them. */
  private async removeFiles(session: string, cwd: string): Promise<void> {
    await removeTree(this.privateFolders.folderOf(session));
    const [clone = ".."] = relative(this.clones, cwd).split(sep);
    if (/^\w+$/.test(clone) && !(await this.deps.store.hasSessionIn(cwd))) await removeTree(join(this.clones, clone));
  }
}

/** Neither step follows a link. Some tools, such as Go's, leave folders that their owner may not write to. */
async function removeTree(folder: string): Promise<void> {
  await promisify(execFile)("chmod", ["-R", "u+rwX", "--", folder]).catch(() => {});
  await rm(folder, { recursive: true, force: true, maxRetries: 3 });
}
