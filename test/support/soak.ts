/** The fault tests are quick in `npm test` and long in `npm run soak`. */

export const SOAKING = Boolean(process.env.PIER_TEST_SOAK);

/** The soak is running this file a second time, with its agents in workers. */
export const ON_WORKERS = process.env.PIER_TEST_WORKERS === "1";

/** The seeds to run. PIER_TEST_SEED picks a single one, to look into a failure. */
export function seeds(quick, long) {
  const { PIER_TEST_SEED: chosen } = process.env;
  return chosen ? [Number(chosen)] : Array.from({ length: SOAKING ? long : quick }, (_, index) => index + 1);
}

/** Prints a figure for docs/guarantees.md. */
export function report(name, figures) {
  if (SOAKING) process.stdout.write(`${name}: ${JSON.stringify(figures)}\n`);
}

export const LONG_TIMEOUT = SOAKING ? 0 : 5 * 60_000;
