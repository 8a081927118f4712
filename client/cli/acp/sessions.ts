/** Creates, lists and opens sessions for an editor, and keeps the ones that it has open. */

import { realpath } from "node:fs/promises";
import { isAbsolute } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import { expandPath } from "../../../local/paths.ts";
import { type CreateOptions, type Pier, PierError, projectOf, type Session, type SessionSummary } from "../../index.ts";
import { serverIsLocal } from "../locate.ts";
import { Editor } from "./editor.ts";
import { invalid } from "./errors.ts";
import { OpenSession } from "./open-session.ts";
import type { ServerConnection } from "./server-connection.ts";

/** The settings of new sessions. `cwd` replaces the directory that the editor names. */
export type SessionDefaults = Pick<CreateOptions, "cwd" | "model" | "thinkingLevel" | "approvals">;

interface OpenRequest {
  mcpServers?: acp.McpServer[];
}

const MCP_IGNORED = "The editor's MCP servers are not used. Tools come from pi's set-up on the server.";

export class Sessions {
  /** What the editor said that it can do. */
  capabilities: acp.ClientCapabilities = {};
  private readonly open = new Map<string, OpenSession>();

  constructor(
    private readonly server: ServerConnection,
    private readonly defaults: SessionDefaults,
  ) {}

  get(id: string): OpenSession {
    const open = this.open.get(id);
    if (!open) throw new PierError("not_found", `The session ${id} is not open. Load it first.`);
    return open;
  }

  /** A guest cannot create sessions, and gets the one that their link is for. */
  async create(request: acp.NewSessionRequest, client: acp.AgentContext): Promise<acp.NewSessionResponse> {
    const cwd = this.directoryFor(request.cwd);
    const pier = await this.server.client();
    const shared = pier.access.session;
    const session = shared ? await pier.attach(shared) : await this.createIn(pier, cwd);
    return { sessionId: session.id, ...(await this.show(pier, session, request, client, false)) };
  }

  async load(request: acp.LoadSessionRequest, client: acp.AgentContext): Promise<acp.LoadSessionResponse> {
    const pier = await this.server.client();
    return this.show(pier, await pier.attach(request.sessionId), request, client, true);
  }

  /** Like `load`, for an editor that already has the history. */
  async resume(request: acp.ResumeSessionRequest, client: acp.AgentContext): Promise<acp.ResumeSessionResponse> {
    const pier = await this.server.client();
    return this.show(pier, await pier.attach(request.sessionId), request, client, false);
  }

  async list({ cwd, cursor }: acp.ListSessionsRequest): Promise<acp.ListSessionsResponse> {
    const pier = await this.server.client();
    // A guest's one session is listed wherever the guest's editor is open.
    const directory = cwd && !pier.access.session ? await asStored(this.directoryFor(cwd)) : undefined;
    const belongs = (session: SessionSummary): boolean =>
      directory === undefined || session.cwd === directory || projectOf(session) === directory;

    // Pages without a match are skipped, since an editor may take an empty page for the end.
    let next = cursor ?? null;
    let found: SessionSummary[];
    do {
      const page = await pier.list({ cursor: next ?? undefined });
      found = page.sessions.filter(belongs);
      next = page.next;
    } while (found.length === 0 && next !== null);
    return { sessions: found.map(toSessionInfo), nextCursor: next };
  }

  async rename({ sessionId, title }: acp.SetSessionTitleRequest): Promise<acp.SetSessionTitleResponse> {
    const session = await (await this.server.client()).attach(sessionId);
    try {
      await session.rename(title);
      return { title: session.snapshot.name ?? "" };
    } finally {
      session.detach();
    }
  }

  cancel(id: string): void {
    this.open.get(id)?.cancel();
  }

  async close(id: string): Promise<void> {
    const open = this.open.get(id);
    this.open.delete(id);
    await open?.close();
  }

  async delete(id: string): Promise<void> {
    await this.close(id);
    await (await this.server.client()).delete(id);
  }

  detachAll(): void {
    for (const open of this.open.values()) open.detach();
    this.open.clear();
  }

  private directoryFor(editorDirectory: string): string {
    const { cwd } = this.defaults;
    if (cwd !== undefined) return serverIsLocal() ? expandPath(cwd) : cwd;
    if (!isAbsolute(editorDirectory)) throw invalid(`cwd must be an absolute path, and "${editorDirectory}" is not.`);
    return editorDirectory;
  }

  private async createIn(pier: Pier, cwd: string): Promise<Session> {
    const { model, thinkingLevel, approvals } = this.defaults;
    try {
      return await pier.create({ cwd, model, thinkingLevel, approvals });
    } catch (error) {
      if (!(error instanceof PierError) || error.code !== "bad_directory" || serverIsLocal()) throw error;
      throw new PierError(error.code, `${error.message} To name a directory on the server, use: pier acp --cwd DIR`);
    }
  }

  private async show(
    pier: Pier,
    session: Session,
    { mcpServers = [] }: OpenRequest,
    client: acp.AgentContext,
    withHistory: boolean,
  ): Promise<acp.LoadSessionResponse> {
    const editor = new Editor(client, this.capabilities, session.id);
    const open = new OpenSession(pier, session, editor);
    this.open.get(session.id)?.detach();
    this.open.set(session.id, open);
    try {
      const configOptions = await open.prepare(withHistory);
      // An editor drops the updates of a session whose id it has not been given, so these wait for the response.
      setImmediate(() => {
        open.follow();
        if (mcpServers.length > 0) editor.tell("warning", MCP_IGNORED);
      });
      return { configOptions };
    } catch (error) {
      open.detach();
      if (this.open.get(session.id) === open) this.open.delete(session.id);
      throw error;
    }
  }
}

/** The server stores a directory with its links resolved and no final slash. */
async function asStored(directory: string): Promise<string> {
  const plain = directory.replace(/(?<=.)\/+$/, "");
  return serverIsLocal() ? realpath(plain).catch(() => plain) : plain;
}

function toSessionInfo({ id, cwd, name, preview, updatedAt }: SessionSummary): acp.SessionInfo {
  return { sessionId: id, cwd, title: name ?? preview, updatedAt: new Date(updatedAt).toISOString() };
}
