/** The page's side of the highlighter. */

import { useEffect, useRef, useState } from "react";
import type { Job, Token } from "./highlighter.worker.ts";

const LONGEST_CODE = 100_000;

let worker: Worker | undefined;
let jobs = 0;
const waiting = new Map<number, (lines: Token[][]) => void>();

function highlight(code: string, language: string): Promise<Token[][]> {
  if (!worker) {
    worker = new Worker(new URL("./highlighter.worker.ts", import.meta.url), { type: "module" });
    worker.onmessage = ({ data }: MessageEvent<{ id: number; lines: Token[][] }>) => {
      waiting.get(data.id)?.(data.lines);
      waiting.delete(data.id);
    };
    // The worker's script could not be fetched. The next block of code tries again.
    worker.onerror = () => {
      worker = undefined;
      for (const resolve of waiting.values()) resolve([]);
      waiting.clear();
    };
  }
  const id = ++jobs;
  worker.postMessage({ id, code, language } satisfies Job);
  return new Promise((resolve) => waiting.set(id, resolve));
}

/** Returns the tokens of each line. Only one job runs at a time, so they may be for an earlier version of the code. */
export function useHighlight(code: string, language: string | undefined): Token[][] {
  const [done, setDone] = useState({ code: "", lines: [] as Token[][] });
  const working = useRef(false);
  useEffect(() => {
    if (!language || working.current || done.code === code || code.length > LONGEST_CODE) return;
    working.current = true;
    void highlight(code, language).then((lines) => {
      working.current = false;
      setDone({ code, lines });
    });
  }, [code, language, done]);
  return done.lines;
}

export function languageOf(path: string): string | undefined {
  return path.split(/[./\\]/).at(-1) || undefined;
}
