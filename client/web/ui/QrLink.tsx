import type { JSX, ReactNode } from "react";
import { useLoad } from "../state/loading.ts";
import { CopyButton } from "./CopyButton.tsx";

/** Moves the focus to the new link, so that a second press of Enter does not make another link. */
function focus(input: HTMLInputElement | null): void {
  input?.focus();
}

/** A link that has just been made, to scan or to copy. `children` are notes about it. */
export function QrLink({ url, children }: { url: string; children: ReactNode }): JSX.Element {
  const { value: code } = useLoad(async () => (await import("uqr")).encode(url, { border: 2 }), [url]);
  const squares = code?.data.flatMap((row, y) => row.map((dark, x) => (dark ? `M${x} ${y}h1v1h-1z` : ""))).join("");
  return (
    <div className="new-link">
      <svg
        className="qr"
        role="img"
        aria-label="QR code of the link"
        viewBox={`0 0 ${code?.size ?? 1} ${code?.size ?? 1}`}
      >
        <path d={squares} />
      </svg>
      <div className="stack">
        <div className="inline-form">
          <input ref={focus} aria-label="New link" readOnly value={url} onFocus={({ target }) => target.select()} />
          <CopyButton text={url} label="Copy link" />
        </div>
        {children}
      </div>
    </div>
  );
}
