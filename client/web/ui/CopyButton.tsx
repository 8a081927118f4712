import { Check, Copy } from "lucide-react";
import { type JSX, useState } from "react";
import { attempt } from "../state/toasts.ts";
import { IconButton } from "./IconButton.tsx";

const CONFIRM_MS = 1500;

export function CopyButton({ text, label }: { text: string; label: string }): JSX.Element {
  const [copied, setCopied] = useState(false);
  const copy = async (): Promise<void> => {
    await toClipboard(text);
    setCopied(true);
    setTimeout(() => setCopied(false), CONFIRM_MS);
  };
  return <IconButton icon={copied ? Check : Copy} label={copied ? "Copied" : label} onClick={() => attempt(copy())} />;
}

async function toClipboard(text: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page served over plain HTTP has no `navigator.clipboard`. Other pages can be refused access to it.
    if (!copyByCommand(text)) throw new Error("The browser did not allow copying. Select the text and copy it.");
  }
}

function copyByCommand(text: string): boolean {
  let filled = false;
  const fill = (event: ClipboardEvent): void => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    filled = event.clipboardData !== null;
  };
  // With nothing selected, Safari runs the command only if `beforecopy` is cancelled.
  const enable = (event: Event): void => event.preventDefault();
  document.addEventListener("beforecopy", enable);
  document.addEventListener("copy", fill);
  const ran = document.execCommand("copy");
  // If the listeners stayed, they would replace whatever the person copies next.
  document.removeEventListener("beforecopy", enable);
  document.removeEventListener("copy", fill);
  return ran && filled;
}
