import type { JSX } from "react";
import { usePier, useStatus } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";

interface Props {
  cwd: string | undefined;
  /** Undefined for whatever the project has checked out. */
  base: string | undefined;
  onChoose(base: string | undefined): void;
}

/** Chooses what a new worktree starts from, or says why the directory cannot have one. */
export function BaseSelect({ cwd, base, onChoose }: Props): JSX.Element | null {
  const pier = usePier();
  const { value, error } = useLoad(() => pier.branches(cwd), [cwd, useStatus() === "live"]);
  const problem = error ?? value?.problem;
  if (problem) return <small className="bad">{problem}</small>;
  if (!value) return null;
  return (
    <>
      <select
        className="quiet"
        aria-label="Base of the worktree"
        value={base ?? ""}
        onChange={({ target }) => onChoose(target.value || undefined)}
      >
        <option value="">from {value.current ?? "the current commit"}</option>
        {value.branches
          .filter((branch) => branch !== value.current)
          .map((branch) => (
            <option key={branch} value={branch}>
              from {branch}
            </option>
          ))}
      </select>
      <small>Changes that are not committed stay behind.</small>
    </>
  );
}
