/** A question that the page asks before it goes on. It opens above any other dialog, so text typed there is kept. */

import { type JSX, type ReactNode, useEffect } from "react";
import { route } from "../state/route.ts";
import { Signal, useSignal } from "../util/signal.ts";
import { Modal } from "./Modal.tsx";

interface Question<Choice extends string> {
  /** The question is cancelled when the page goes anywhere else. Empty for the page of a new session. */
  session: string;
  title: string;
  body: ReactNode;
  /** The labels of the buttons beside Cancel. The last is the main one. */
  choices: readonly Choice[];
}

const open = new Signal<(Question<string> & { settle(choice: string | undefined): void }) | undefined>(undefined);

/** Resolves with undefined if the person cancels. */
export function confirm<Choice extends string>(question: Question<Choice>): Promise<Choice | undefined> {
  open.get()?.settle(undefined);
  return new Promise((resolve) => {
    const settle = (choice: string | undefined): void => {
      open.set(undefined);
      resolve(choice as Choice | undefined);
    };
    open.set({ ...question, settle });
  });
}

export function Confirmation(): JSX.Element | null {
  const question = useSignal(open);
  useEffect(() => route.subscribe(cancelIfElsewhere), []);
  if (!question) return null;
  const { title, body, choices, settle } = question;
  return (
    <Modal key={title} title={title} onClose={() => settle(undefined)}>
      <div className="stack">
        {body}
        <footer className={choices.length > 2 ? "many" : undefined}>
          {/* Cancel has the focus, so that a second press of the Enter that opened the dialog chooses nothing. */}
          <button type="button" onClick={() => settle(undefined)} data-autofocus>
            Cancel
          </button>
          {choices.map((choice, index) => (
            <button
              key={choice}
              type="button"
              className={index === choices.length - 1 ? "primary" : undefined}
              onClick={() => settle(choice)}
            >
              {choice}
            </button>
          ))}
        </footer>
      </div>
    </Modal>
  );
}

function cancelIfElsewhere(): void {
  const question = open.get();
  if (question && question.session !== (route.get().session ?? "")) question.settle(undefined);
}
