/** The thread that runs a caller's JSON Schema. One pattern can take for ever, so each check has a time limit. */

import { runInNewContext } from "node:vm";
import { parentPort } from "node:worker_threads";
import { Errors, type XSchema } from "typebox/schema";
import { TIMING } from "../../../protocol/limits.ts";
import { mistakeIn } from "./keywords.ts";

export interface Check {
  /** As JSON. */
  schema: string;
  /** The model's reply. Without it, the schema itself is checked. */
  answer?: string | undefined;
}

export type Verdict =
  /** `json` is the part of the answer that fits. */
  | { type: "fits"; json: string }
  | { type: "wrong"; reason: string }
  /** The check could not be finished, so another answer is unlikely to help. */
  | { type: "unchecked"; reason: string };

/** A schema that refers to itself without end overflows the stack on one of these. */
const TRIAL_VALUES = [null, {}, [], "", 0];

function checkSchema(text: string): Verdict {
  const schema = JSON.parse(text) as XSchema;
  const mistake = mistakeIn(schema);
  if (mistake) return { type: "wrong", reason: mistake };
  for (const value of TRIAL_VALUES) Errors(schema, value);
  return { type: "fits", json: text };
}

function checkAnswer(schema: string, answer: string): Verdict {
  const json = jsonIn(answer);
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    return { type: "wrong", reason: `it is not JSON (${(error as SyntaxError).message})` };
  }
  const [fits, errors] = Errors(JSON.parse(schema) as XSchema, value);
  if (fits) return { type: "fits", json };
  const reasons = errors.map(({ instancePath, message, params }) => {
    return `${instancePath || "it"} ${message} ${JSON.stringify(params)}`;
  });
  return { type: "wrong", reason: reasons.join("; ") };
}

/** Models often put JSON in a Markdown code block, even when told not to. The last such block is the answer. */
function jsonIn(answer: string): string {
  const blocks = [...answer.matchAll(/^[ \t]*`{3,}(\w*)[ \t]*\r?\n(.*?)^[ \t]*```/gms)];
  const block = blocks.findLast(([, language = ""]) => ["", "json"].includes(language.toLowerCase()));
  return (block?.[2] ?? answer).trim();
}

function run({ schema, answer }: Check): Verdict {
  const check = (): Verdict => (answer === undefined ? checkSchema(schema) : checkAnswer(schema, answer));
  try {
    // The context is only a way to get a timeout, which interrupts even a regular expression.
    return runInNewContext("check()", { check }, { timeout: TIMING.outputCheckMs }) as Verdict;
  } catch (error) {
    return { type: "unchecked", reason: explain(error) };
  }
}

function explain(error: unknown): string {
  if (error instanceof RangeError) return "the schema refers to itself without end, or the nesting is too deep";
  const timedOut = (error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
  return timedOut ? `the check took over ${TIMING.outputCheckMs} ms, perhaps because of a pattern` : String(error);
}

parentPort?.on("message", (check: Check) => parentPort?.postMessage(run(check)));
