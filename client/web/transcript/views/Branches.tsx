import { ChevronLeft, ChevronRight } from "lucide-react";
import { type JSX, useEffect, useRef } from "react";
import type { TreeNode } from "../../../index.ts";
import { useRights, useSessionPart } from "../../state/context.ts";
import { Button } from "../../ui/Button.tsx";

export type Step = -1 | 1;

interface Props {
  group: TreeNode[];
  current: string;
  onSwitch(item: string, step: Step): Promise<void>;
  /**
   * The button that was pressed to reach this branch. It was unmounted with the old branch's row, so the same button
   * here takes the focus.
   */
  arrivedBy: Step | undefined;
}

/** Steps between the items that have the same parent. A viewer only sees that there are others. */
export function Branches({ group, current, onSwitch, arrivedBy }: Props): JSX.Element {
  const idle = useSessionPart(({ snapshot }) => snapshot.run === null);
  const { drivesHere } = useRights();
  const pressed = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (document.activeElement === document.body) pressed.current?.focus({ preventScroll: true });
  }, []);

  const index = group.findIndex(({ id }) => id === current);
  const button = (step: Step, label: string): JSX.Element => {
    const target = group[index + step];
    return (
      <Button
        ref={step === arrivedBy ? pressed : undefined}
        icon={step < 0 ? ChevronLeft : ChevronRight}
        label={label}
        aria-disabled={!target || !idle}
        act={() => target && onSwitch(target.id, step)}
      />
    );
  };
  return (
    <div className="branches">
      {drivesHere && button(-1, "Previous branch")}
      <small>
        Branch {index + 1} of {group.length}
      </small>
      {drivesHere && button(1, "Next branch")}
    </div>
  );
}
