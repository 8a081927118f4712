/** Follows what one port's agent is doing, so that the session that has stalled a shared worker can be told from the rest. */

import type { ToAgent } from "../common/port/to-agent.ts";

/** The tools that work in the worker itself. The others only wait for another process or for the network. */
const FILE_TOOLS = ["read", "edit", "write", "ls", "grep", "find"];

/** As much of a message's shape as is needed here. Messages have not been checked yet, so any part may be missing. */
interface Glimpse {
  type?: unknown;
  id?: unknown;
  name?: unknown;
  event?: { type?: unknown; name?: unknown };
}

export class PortActivity {
  private run: number | undefined;
  private calledFileTool = false;
  /** The ids of the agent's questions that wait for a person. */
  private readonly questions = new Set<unknown>();

  get running(): boolean {
    return this.run !== undefined;
  }

  /** The agent has called a file tool, does not wait for its approval, and has not gone back to the model since. */
  get inTool(): boolean {
    return this.calledFileTool && this.questions.size === 0;
  }

  sent(message: ToAgent): void {
    if (message.type === "request" && message.name === "run") this.run = message.id;
    if (message.type === "response") this.questions.delete(message.id);
  }

  received(message: unknown): void {
    const { type, id, name, event } = (message ?? {}) as Glimpse;
    const startsTool = type === "progress" && event?.type === "toolStarted";
    if (startsTool && FILE_TOOLS.includes(String(event.name))) this.calledFileTool = true;
    if (type === "request" && name === "ask") this.questions.add(id);
    if (type === "awaitingModel") this.calledFileTool = false;
    if (type === "response" && id === this.run) {
      this.run = undefined;
      this.calledFileTool = false;
      this.questions.clear();
    }
  }
}
