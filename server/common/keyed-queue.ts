/** Runs tasks one at a time for each key, in the order of the calls. It keeps nothing for a key with no task. */
export class KeyedQueue {
  private readonly last = new Map<string, Promise<unknown>>();

  async run<Value>(key: string, task: () => Promise<Value>): Promise<Value> {
    const running = this.last.get(key)?.then(task, task) ?? task();
    this.last.set(key, running);
    try {
      return await running;
    } finally {
      if (this.last.get(key) === running) this.last.delete(key);
    }
  }

  /** Resolves when every task that has been given so far has settled. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.last.values());
  }
}
