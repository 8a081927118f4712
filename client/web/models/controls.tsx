/** The controls that the parts of the Models screen share. */

import { type ComponentProps, type JSX, useState } from "react";
import { useStatus } from "../state/context.ts";
import { route } from "../state/route.ts";
import { messageOf } from "../state/toasts.ts";
import { Button, useOnce } from "../ui/Button.tsx";
import { confirm } from "../ui/Confirm.tsx";

/** A button that does nothing during an outage. Its command would otherwise take effect long after the click. */
export function ServerButton(props: ComponentProps<typeof Button>): JSX.Element {
  const offline = useStatus() !== "live";
  return <Button {...props} aria-disabled={offline || props["aria-disabled"]} />;
}

/** These attributes ask browsers and password managers not to keep what is typed, nor to send it for spell checking. */
export const NOT_REMEMBERED = {
  autoComplete: "off",
  autoCapitalize: "off",
  autoCorrect: "off",
  spellCheck: false,
  "data-1p-ignore": true,
  "data-lpignore": true,
} as const;

export interface Submission {
  busy: boolean;
  /** Nothing can be sent now. */
  blocked: boolean;
  /** Why the last attempt was refused. It stays in view, unlike a toast, while the person corrects the form. */
  refusal: JSX.Element | null;
  submit(action: () => Promise<unknown>): void;
}

export function useSubmission(): Submission {
  const [busy, run] = useOnce();
  const offline = useStatus() !== "live";
  const [error, setError] = useState<string>();
  const submit = (action: () => Promise<unknown>): void => {
    if (offline) return;
    run(async () => {
      setError(undefined);
      await action().catch((failure: unknown) => setError(messageOf(failure)));
    });
  };
  const refusal = error ? (
    <p className="callout error" role="alert" ref={scrollIntoView}>
      {error}
    </p>
  ) : null;
  return { busy, blocked: busy || offline, refusal, submit };
}

export async function isConfirmed(title: string, text: string, verb: string): Promise<boolean> {
  const session = route.get().session ?? "";
  return (await confirm({ session, title, body: <p>{text}</p>, choices: [verb] })) === verb;
}

function scrollIntoView(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}

/** The button that opened a form has gone with the list that it was in, so the focus has to be given a new place. */
export function takeFocus(element: HTMLElement | null): void {
  element?.focus();
}
