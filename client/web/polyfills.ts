/**
 * What the app uses and the oldest browsers in `browsers.json` lack. It loads before everything else.
 *
 * These are written here because core-js has no `AbortSignal.any`, and brings a whole URL parser for the other two.
 */

URL.parse ??= (url, base) => {
  try {
    return new URL(url, base);
  } catch {
    return null;
  }
};

URL.canParse ??= (url, base) => URL.parse(url, base) !== null;

AbortSignal.any ??= (signals) => {
  const any = new AbortController();
  for (const signal of signals) {
    if (signal.aborted) any.abort(signal.reason);
    // The `signal` option removes all the listeners once any signal has aborted.
    signal.addEventListener("abort", () => any.abort(signal.reason), { signal: any.signal });
  }
  return any.signal;
};
