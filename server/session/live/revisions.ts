/** A revision is the session's epoch times this number, plus a count of broadcasts. */
const REVISIONS_PER_EPOCH = 2 ** 32;

/** Starts from the epoch that a write would claim, so that every revision is higher than the previous owner's. */
export function firstRevision(storedEpoch: number): number {
  return (storedEpoch + 1) * REVISIONS_PER_EPOCH;
}
