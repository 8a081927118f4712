/** Makes any text one word for a POSIX shell. Within single quotes, no character has a meaning except the quote itself. */
export function singleQuoted(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
