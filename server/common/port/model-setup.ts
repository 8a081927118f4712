/** The port's requests for reading and changing pi's providers, endpoints and default model. */

import Type from "typebox";
import {
  EndpointChange,
  EndpointListing,
  EndpointTest,
  ModelSetupView,
  SignInDisplay,
  SignInMethod,
  SignInQuestion,
} from "../../../protocol/model-setup.ts";
import { Nullable } from "../../../protocol/scalars.ts";
import { Done, request } from "./envelopes.ts";

export const MODEL_SETUP_JOBS = {
  readModelSetup: request({}, ModelSetupView),
  /** Answered when the credential is saved. Cancel the request to give up. */
  signIn: request({ provider: Type.String(), method: SignInMethod }, Done),
  signOut: request({ provider: Type.String() }, Done),
  testEndpoint: request(EndpointTest.properties, EndpointListing),
  saveEndpoint: request(EndpointChange.properties, Done),
  removeEndpoint: request({ id: Type.String() }, Done),
  setDefaultModel: request({ model: Nullable(Type.String()) }, Done),
};
export type ModelSetupJobs = typeof MODEL_SETUP_JOBS;

/** What a `signIn` job can ask of the server. */
export const OF_A_SIGN_IN = {
  /** Replaces all that is shown. The first one also says that the extensions have loaded. */
  showSignIn: request({ display: SignInDisplay }, Done),
  /** Cancel the request to withdraw the question, as when the browser's redirect has arrived by itself. */
  askForSignIn: request({ question: SignInQuestion }, Type.String()),
};
export type SignInRequests = typeof OF_A_SIGN_IN;
