/** Values that live outside React, in memory or in the browser's storage. */

import { useSyncExternalStore } from "react";

export class Signal<Value> {
  private readonly listeners = new Set<() => void>();

  constructor(private value: Value) {}

  readonly get = (): Value => this.value;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  };

  set(value: Value): void {
    this.value = value;
    for (const listener of this.listeners) listener();
  }
}

export function useSignal<Value>(signal: Signal<Value>): Value {
  return useSyncExternalStore(signal.subscribe, signal.get);
}

/** The key includes the page's path, because several servers can share an origin under different paths. */
export function storageKey(name: string): string {
  return `pier ${new URL(".", location.href).pathname} ${name}`;
}

/** Kept in `localStorage`, and the same in every tab. */
export class Stored<Value> extends Signal<Value> {
  private readonly key: string;

  constructor(name: string, initial: Value) {
    const key = storageKey(name);
    super(read(key) ?? initial);
    this.key = key;
    addEventListener("storage", (event) => {
      if (event.key === key) super.set(read(key) ?? initial);
    });
  }

  override set(value: Value): void {
    super.set(value);
    remember(this.key, JSON.stringify(value));
  }
}

/**
 * Stores the text, or removes the key if the text is empty. If the storage is full, the text is silently not stored.
 */
export function remember(key: string, text: string, storage = localStorage): void {
  try {
    if (text === "") storage.removeItem(key);
    else storage.setItem(key, text);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

function read<Value>(key: string): Value | null {
  return JSON.parse(localStorage.getItem(key) ?? "null") as Value | null;
}
