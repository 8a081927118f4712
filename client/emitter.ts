/** The listeners of one changing value. */

export type Unsubscribe = () => void;

export class Emitter {
  private readonly all = new Set<{ listener: () => void }>();

  /** Bound, so that it can be passed to `useSyncExternalStore` as it is. */
  readonly subscribe = (listener: () => void): Unsubscribe => {
    const subscription = { listener };
    this.all.add(subscription);
    return () => void this.all.delete(subscription);
  };

  notify(): void {
    for (const { listener } of [...this.all]) {
      try {
        listener();
      } catch (error) {
        // Rethrown in a microtask, so that a listener's bug is visible but does not look like a broken connection.
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }

  /** Resolves once `done` holds, and rejects if it throws. */
  until(done: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        try {
          if (!done()) return;
          resolve();
        } catch (error) {
          reject(error);
        }
        unsubscribe();
      };
      const unsubscribe = this.subscribe(check);
      check();
    });
  }
}
