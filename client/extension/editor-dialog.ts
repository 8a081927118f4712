/** Closes pi's editor dialog from outside. It is the only standard dialog that takes no signal. */

import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";

/** The internals that this relies on. In a pi that lacks them, the dialog stays open, and its answer is ignored. */
interface Screen {
  getFocusedComponent?(): { onCancelCallback?(): void } | null;
}

const PROBE = "pier-probe";

export function openEditor<Value>(
  ui: ExtensionUIContext,
  open: () => Promise<Value>,
  signal: AbortSignal,
): Promise<Value> {
  // pi shows its screen to an extension only as the argument of a component's factory.
  let screen: Screen | undefined;
  ui.setWidget(PROBE, (tui) => {
    screen = tui as Screen;
    return { render: () => [], invalidate: () => {} };
  });
  ui.setWidget(PROBE, undefined);

  const editing = open();
  const dialog = screen?.getFocusedComponent?.();
  const cancel = (): void => dialog?.onCancelCallback?.();
  signal.addEventListener("abort", cancel);
  return editing.finally(() => signal.removeEventListener("abort", cancel));
}
