/** Random choices that the same seed repeats. */

import { createHash } from "node:crypto";

export function seeded(seed) {
  let draws = 0;
  const random = () => createHash("md5").update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  return Object.assign(random, {
    below: (limit) => Math.floor(random() * limit),
    chance: (probability) => random() < probability,
    pick: (choices) => choices[random.below(choices.length)],
  });
}
