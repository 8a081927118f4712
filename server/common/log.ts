/** The part of pino's logger that sessions and agents use. */
export interface Log {
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}
