/** Sets a process up as pi's command sets itself up. Only a worker may do this, since it affects the whole process. */

import { statSync } from "node:fs";
import { resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Project } from "../../common/port/project.ts";
import { piHttp } from "../patches/command-modules.ts";
import { PI_COMMAND } from "../patches/command-path.ts";
import { extensionPaths } from "./extension-paths.ts";
import { globalProject, type Loader } from "./loader.ts";
import type { PiOptions } from "./options.ts";

export class ProcessSetUp {
  private readonly proxyVariables = { HTTP_PROXY: process.env.HTTP_PROXY, HTTPS_PROXY: process.env.HTTPS_PROXY };
  private applied: string | undefined;
  private inode: number | undefined;

  /** @param project The project whose directory and settings the process takes. Absent for a shared process. */
  constructor(
    private readonly loader: Loader,
    private readonly pi: PiOptions,
    private readonly project: Project | undefined,
  ) {
    Object.assign(process.env, { PI_CODING_AGENT: "true", AI_AGENT: "pi" });
    // It lets a program tell the terminal what to run after a restart, so pi keeps it from every child.
    delete process.env.OSC7577_TOKEN;
    // An extension that starts another pi, as for a subagent, runs the script that this process seems to be running.
    process.argv = [process.execPath, PI_COMMAND];
    if (!project) return;
    // A relative path would mean another folder once the directory has changed.
    if (process.env.PI_CODING_AGENT_DIR) process.env.PI_CODING_AGENT_DIR = resolve(getAgentDir());
    process.chdir(project.cwd);
    process.env.PWD = project.cwd;
    this.inode = statSync(project.cwd).ino;
  }

  /** Enters the project's directory again if it has been replaced, as by a fresh clone of the repository. */
  followDirectory(): void {
    if (!this.project) return;
    try {
      const { ino } = statSync(this.project.cwd);
      if (ino !== this.inode) process.chdir(this.project.cwd);
      this.inode = ino;
    } catch {
      // The server refuses to run a session whose directory has gone.
    }
  }

  /** Applies pi's settings for proxies and time limits, if they have changed since the last call. */
  configureHttp(): void {
    const settings = this.loader.settingsFor(this.project ?? globalProject());
    const { httpProxy } = settings.getGlobalSettings();
    const idleTimeoutMs = settings.getHttpIdleTimeoutMs();
    const wanted = `${idleTimeoutMs} ${httpProxy}`;
    if (wanted === this.applied) return;

    // An earlier setting may have put these in the environment, where they would win over the new one.
    for (const [name, value] of Object.entries(this.proxyVariables)) if (value === undefined) delete process.env[name];
    piHttp.applyHttpProxySettings(httpProxy);
    piHttp.configureHttpDispatcher(idleTimeoutMs);
    this.applied = wanted;
  }

  /** Finds what a project needs of a process, without running any of its code. */
  async inspect(project = globalProject()): Promise<{ extensions: string[]; version: string; ownSettings: boolean }> {
    const settings = this.loader.settingsFor(project);
    const { user: extensions } = await extensionPaths(project.cwd, settings, this.pi);
    const versions = extensions.map((path) => `${path} ${statSync(path, { throwIfNoEntry: false })?.mtimeMs}`);
    const ownSettings = settings.getProjectSettings().httpIdleTimeoutMs !== undefined;
    return { extensions, version: [project.cwd, ...versions].join("\n"), ownSettings };
  }
}
