export const PROMPT_BOX_ID = "prompt";

/** Does nothing if the page has no prompt box, as on a viewer's page. */
export function focusPromptBox(): void {
  document.getElementById(PROMPT_BOX_ID)?.focus();
}
