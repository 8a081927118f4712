/** The most that one batch holds. A single element that is longer than `length` is a batch by itself. */
export interface BatchSize {
  count: number;
  length: number;
}

/** Groups consecutive elements. It reads only one element past the batch that it yields. */
export function* inBatches<Element>(
  elements: Iterable<Element>,
  lengthOf: (element: Element) => number,
  most: BatchSize,
): Generator<Element[], undefined> {
  let batch: Element[] = [];
  let length = 0;
  for (const element of elements) {
    const added = lengthOf(element);
    if (batch.length > 0 && (batch.length === most.count || length + added > most.length)) {
      yield batch;
      [batch, length] = [[], 0];
    }
    batch.push(element);
    length += added;
  }
  if (batch.length > 0) yield batch;
}
