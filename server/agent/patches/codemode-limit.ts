/**
 * Gives each session in a shared process as many codemode workers as it would have in a pi of its own.
 *
 * pi allows two for the whole process, so two scripts that wait for approval would hold up every other session's. It
 * reads the limit from the environment at each call. The value is inherited and not enumerable, so that the agent's
 * shell does not get it, and a value that the user has set wins.
 */

const FOR_EACH_AGENT = 2;

export function scaleCodemodeLimit(agents: () => number): void {
  const PI_CODEMODE_MAX_WORKERS = { get: () => String(FOR_EACH_AGENT * agents()) };
  Object.setPrototypeOf(process.env, Object.create(Object.getPrototypeOf(process.env), { PI_CODEMODE_MAX_WORKERS }));
}
