/** The library rejects only with errors whose message is written for people. */
export function messageOf(error: unknown): string {
  return (error as Error).message;
}
