/** What the web apps are given to draw: prose, code and tables, as a coding agent writes them. */

/** The last words of a session or a reply, which must be on screen. */
export const LAST_WORDS = "That settles everything";

/** Words that are found only at the end of one section of a reply. */
export const endOfSection = (section) => `Stage ${section} is ready`;

/** Each turn is four items: a prompt, a call of a tool, its result, and an answer. */
export function turnsOf(items) {
  const count = items / 4;
  return Array.from({ length: count }, (_, turn) => ({
    prompt: `Why does step ${turn} of the build fail? Run its tests, and tell me what to change.`,
    remark: `I will run the tests of step ${turn} first.`,
    command: `npm test -- step-${turn}`,
    output: repeat(15, (line) => `ok ${line} - step ${turn} keeps record ${turn * 31 + line} (${line * 7} ms)`),
    answer: [
      prose(turn),
      turn % 2 === 0 ? table(turn, 4) : code(turn, 1),
      list(turn),
      turn === count - 1 ? `${LAST_WORDS}.` : `Step ${turn} should pass now.`,
    ].join("\n\n"),
  }));
}

/** A section has about 2,400 characters. */
export function replyOf(sections) {
  const section = (index) => [
    `## Stage ${index}`,
    prose(index),
    code(index, 4),
    list(index),
    table(index, 10),
    `${endOfSection(index)} for a review.`,
  ];
  const blocks = Array.from({ length: sections }, (_, index) => section(index)).flat();
  return [...blocks, `${LAST_WORDS}.`].join("\n\n");
}

function prose(seed) {
  return (
    `The loader in \`src/step-${seed}.ts\` reads **every record** before it checks any of them, so one bad line ` +
    `among ${seed * 13 + 40} stops the whole batch. It is safer to check each record as it arrives, keep the ones ` +
    "that pass, and report the rest *together* at the end. That also holds less in memory."
  );
}

function list(seed) {
  return repeat(3, (item) => `- Call \`load${seed}x${item}\` once for each batch, and **keep** what it returns.`);
}

function code(seed, functions) {
  const define = (index) => `export async function load${seed}x${index}(path: string, limit = ${seed + index}) {
  const records: Entry[] = [];
  // A bad line must not stop the batch.
  for await (const line of readLines(path)) {
    const entry = parse(line, { strict: true, source: "step-${seed}" });
    if (entry.size <= limit) records.push(entry);
  }
  return records;
}
`;
  return `\`\`\`typescript\n${repeat(functions, define)}\`\`\``;
}

function table(seed, rows) {
  const row = (index) =>
    `| \`batch-${seed}-${index}\` | ${seed * 17 + index * 113} | ${index * 9} ms | Kept in **full** |`;
  return `| Batch | Records | Time | Outcome |\n|---|---:|---:|---|\n${repeat(rows, row)}`;
}

function repeat(count, line) {
  return Array.from({ length: count }, (_, index) => line(index)).join("\n");
}
