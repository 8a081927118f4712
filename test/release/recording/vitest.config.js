/** Runs the scripts of this folder as tests are run: with an empty home and environment, on a scripted model. */

import { common } from "../../../vitest.config.js";

export default { test: { ...common, include: ["test/release/recording/*.record.ts"], testTimeout: 300_000 } };
