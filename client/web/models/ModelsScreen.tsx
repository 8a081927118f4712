/** The owner's screen for pi's providers, endpoints and default model. */

import { type JSX, useState } from "react";
import type { ModelEndpoint, ModelSetupView, ProviderSignIn } from "../../index.ts";
import { useStatus } from "../state/context.ts";
import { modelsScreenOpen } from "../state/models.ts";
import { Modal } from "../ui/Modal.tsx";
import { takeFocus } from "./controls.tsx";
import { DefaultModel } from "./DefaultModel.tsx";
import { EndpointForm } from "./EndpointForm.tsx";
import { Endpoints } from "./Endpoints.tsx";
import { useModelSetup } from "./following.ts";
import { OtherProviders, SignedIn } from "./Providers.tsx";
import { SignInPanel } from "./SignInPanel.tsx";
import "./models.css";

const close = (): void => modelsScreenOpen.set(false);

export function ModelsScreen(): JSX.Element {
  const { setup, signIn, error } = useModelSetup();
  const [editing, setEditing] = useState<ModelEndpoint | "new">();
  const offline = useStatus() !== "live";

  const content = (): JSX.Element | null => {
    // The form comes first, so that a sign-in in another tab does not throw away what has been typed here.
    if (editing)
      return <EndpointForm saved={editing === "new" ? undefined : editing} onEnd={() => setEditing(undefined)} />;
    if (signIn && signIn.status !== "done") return <SignInPanel key={signIn.id} signIn={signIn} />;
    if (setup) return <Overview setup={setup} finished={signIn} onEdit={setEditing} />;
    return error ? null : <p role="status">Reading pi's providers…</p>;
  };
  return (
    <Modal title="Models" onClose={close}>
      <div className="stack models">
        {offline && (
          <p className="callout warning" role="status">
            The server is out of reach. You can go on once it is back.
          </p>
        )}
        {error && (
          <p className="callout error" role="alert">
            {error}
          </p>
        )}
        {content()}
      </div>
    </Modal>
  );
}

interface OverviewProps {
  setup: ModelSetupView;
  /** A sign-in that has just succeeded. */
  finished: ProviderSignIn | null;
  onEdit(endpoint: ModelEndpoint | "new"): void;
}

function Overview({ setup, finished, onEdit }: OverviewProps): JSX.Element {
  const { endpoints, problems, readOnly, machine, directory } = setup;
  const providers = setup.providers.filter(({ id }) => !endpoints.some((endpoint) => endpoint.id === id));
  const signedIn = providers.filter(({ ready, stored }) => ready || stored);
  const others = providers.filter((provider) => !signedIn.includes(provider) && provider.methods.length > 0);

  return (
    <div className="stack" tabIndex={-1} ref={takeFocus}>
      {finished && (
        <p className="callout">
          <span role="status">
            {finished.method === "oauth" ? `Signed in to ${finished.name}.` : `Saved for ${finished.name}.`} Sessions
            can use its models now.
          </span>
          <button type="button" onClick={close}>
            Done
          </button>
        </p>
      )}
      {readOnly && <p className="callout">{readOnly}</p>}
      {machine && !readOnly && (
        <p className="callout warning">
          This server is one node of a cluster. A change here reaches only the nodes that share pi's folder on {machine}
          .
        </p>
      )}
      {problems.map((problem) => (
        <p key={problem} className="callout error">
          {problem}
        </p>
      ))}
      {!readOnly && <DefaultModel setup={setup} />}
      {signedIn.length > 0 && <SignedIn providers={signedIn} readOnly={readOnly !== undefined} />}
      {!readOnly && (
        <>
          <Endpoints endpoints={endpoints} onEdit={onEdit} />
          <OtherProviders providers={others} />
          <small>
            What you save goes into pi's own files, in <code>{directory}</code> on the server, so pi has it too.
          </small>
        </>
      )}
    </div>
  );
}
