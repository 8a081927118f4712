import { useEffect, useState } from "react";

/** Whether `ms` have passed since the component appeared, or since `key` last changed. */
export function useElapsed(ms: number, key = ""): boolean {
  const [elapsedFor, setElapsedFor] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setElapsedFor(key), ms);
    return () => {
      clearTimeout(timer);
      setElapsedFor(undefined);
    };
  }, [ms, key]);
  return elapsedFor === key;
}
