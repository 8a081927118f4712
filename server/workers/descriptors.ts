/** The descriptors, in a worker, of its two pipes to the server. The second belongs to the watchdog's thread. */
export const CHANNEL_FD = 3;
export const WATCHDOG_FD = 4;
