/** The records that hold earlier results, and a task's schema and output. Each is stored under a prompt's id. */

import type { JoinedPrompt, PromptWork } from "../../common/results.ts";
import type { ChatRecord } from "../../common/state.ts";
import type { Store } from "../../store/store.ts";

export interface RecordValues {
  result: PromptWork | JoinedPrompt;
  /** This and `output` are JSON texts. */
  outputSchema: string;
  output: string;
}

export function toRecord<Kind extends keyof RecordValues>(
  session: string,
  kind: Kind,
  prompt: string,
  value: RecordValues[Kind],
): ChatRecord {
  return { session, kind, id: prompt, sequence: 0, tag: "", value };
}

export async function readRecord<Kind extends keyof RecordValues>(
  store: Store,
  session: string,
  kind: Kind,
  prompt: string,
): Promise<RecordValues[Kind] | undefined> {
  const record = await store.record({ session, kind, id: prompt });
  return record?.value as RecordValues[Kind] | undefined;
}
