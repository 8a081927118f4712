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
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // A page that came over plain HTTP has only the old way.
  const fill = (event: ClipboardEvent): void => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}
