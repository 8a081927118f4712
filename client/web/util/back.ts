/**
 * Lets the browser's Back close what covers the page, instead of leaving the session.
 *
 * Each open layer has an entry in the history, at the page's own address, so routing sees no change. The entry's state
 * says how many layers were open.
 */

import { useEffect, useEffectEvent } from "react";

/** The open layers, from the bottom to the top. */
const layers: { close(): void }[] = [];
/** True from this file's call of `history.go` until its `popstate` event arrives. */
let stepping = false;

/**
 * Layers close in the reverse of the order in which they opened. Do not use this for a layer that navigates to another
 * address as it closes: removing its history entry would race with that navigation.
 */
export function useBackToClose(open: boolean, close: () => void): void {
  const onBack = useEffectEvent(close);
  useEffect(() => {
    if (!open) return;
    const layer = { close: () => onBack() };
    layers.push(layer);
    // Deferred, so that an effect which is undone and done again, as in StrictMode, leaves the history alone.
    queueMicrotask(matchHistory);
    return () => {
      if (layers.includes(layer)) layers.splice(layers.indexOf(layer), 1);
      queueMicrotask(matchHistory);
    };
  }, [open]);
}

function layersInHistory(): number {
  return (history.state as { layers?: number } | null)?.layers ?? 0;
}

function matchHistory(): void {
  if (stepping) return;
  const recorded = layersInHistory();
  for (let count = recorded + 1; count <= layers.length; count++) history.pushState({ layers: count }, "");
  if (recorded > layers.length) {
    stepping = true;
    history.go(layers.length - recorded);
  }
}

addEventListener("popstate", () => {
  const left = stepping ? [] : layers.splice(layersInHistory());
  stepping = false;
  for (const layer of left.reverse()) layer.close();
  matchHistory();
});

// A reload closes every layer but keeps the history entries, so step back past them.
matchHistory();
