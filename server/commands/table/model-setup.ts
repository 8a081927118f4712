/** pi's providers, endpoints and default model. Each node has its own files, so no command, and no key, is forwarded. */

import type { Static, TObject } from "typebox";
import { COMMANDS } from "../../../protocol/commands.ts";
import type { ModelSetup } from "../../model-setup/index.ts";
import { type CommandEntry, command } from "../define.ts";

function answering<Input extends TObject, Output extends TObject>(
  schemas: { params: Input; result: Output },
  action: (setup: ModelSetup, params: Static<Input>) => Promise<Static<Output>>,
): CommandEntry<Static<Input>, Static<Output>> {
  return command(schemas, {
    role: "admin",
    routing: "local",
    run: async (params, { modelSetup }) => action(await modelSetup.load(), params),
  });
}

/** For a command whose answer is empty. */
function acknowledging<Input extends TObject>(
  schemas: { params: Input; result: TObject<Record<never, never>> },
  action: (setup: ModelSetup, params: Static<Input>) => Promise<void>,
): CommandEntry<Static<Input>, object> {
  return answering(schemas, async (setup, params) => {
    await action(setup, params);
    return {};
  });
}

export const MODEL_SETUP = {
  modelSetup: answering(COMMANDS.modelSetup, (setup) => setup.read()),
  pollModelSetup: answering(COMMANDS.pollModelSetup, (setup, { after }) => setup.poll(after)),
  signInToProvider: answering(COMMANDS.signInToProvider, (setup, params) => setup.startSignIn(params)),
  answerSignIn: acknowledging(COMMANDS.answerSignIn, (setup, params) => setup.answer(params)),
  cancelSignIn: acknowledging(COMMANDS.cancelSignIn, (setup, { id }) => setup.cancel(id)),
  signOutOfProvider: acknowledging(COMMANDS.signOutOfProvider, (setup, params) => setup.signOut(params)),
  testEndpoint: answering(COMMANDS.testEndpoint, (setup, params) => setup.testEndpoint(params)),
  saveEndpoint: acknowledging(COMMANDS.saveEndpoint, (setup, params) => setup.saveEndpoint(params)),
  removeEndpoint: acknowledging(COMMANDS.removeEndpoint, (setup, params) => setup.removeEndpoint(params)),
  setDefaultModel: acknowledging(COMMANDS.setDefaultModel, (setup, params) => setup.setDefaultModel(params)),
};
