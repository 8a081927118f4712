/** The text that the model streams. Every token has four characters and differs from its neighbours. */

export const TOKEN_LENGTH = 4;

export const tokenAt = (index) => `${(index % 36 ** 3).toString(36).padStart(3, "0")}.`;

export const textOf = (tokens) => Array.from({ length: tokens }, (_, index) => tokenAt(index)).join("");

/** In milliseconds, on a clock that all processes of the machine share. */
export const now = () => Number(process.hrtime.bigint()) / 1e6;

/** What the file holds that the model has the agent read. */
export const NOTES = "Some notes";
