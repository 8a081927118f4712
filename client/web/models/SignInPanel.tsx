/** A sign-in that is under way, or has failed. All that it shows comes from the server, so any tab can finish it. */

import { ExternalLink } from "lucide-react";
import type { FormEvent, JSX } from "react";
import { LIMITS, type ProviderSignIn } from "../../index.ts";
import { usePier } from "../state/context.ts";
import { CopyButton } from "../ui/CopyButton.tsx";
import { NOT_REMEMBERED, ServerButton, takeFocus, useSubmission } from "./controls.tsx";

type Question = NonNullable<ProviderSignIn["question"]>;

export function SignInPanel({ signIn }: { signIn: ProviderSignIn }): JSX.Element {
  const pier = usePier();
  const { id, provider, method, name, status, link, notes, progress, question, error } = signIn;
  const failed = status === "failed";
  const waiting = link ? "Waiting for you to finish on the provider's page…" : "One moment…";
  return (
    <section className="stack" aria-label={`Sign in to ${name}`} data-keep-open>
      <h3 tabIndex={-1} ref={takeFocus}>
        Sign in to {name}
      </h3>
      {link && <ProviderPage link={link} />}
      {notes.map(({ text, links }, index) => (
        <p key={index} className="note">
          {text}
          {links.map(({ url, label }) => (
            <a key={url} className="button" href={url} target="_blank" rel="noreferrer">
              {label}
            </a>
          ))}
        </p>
      ))}
      {question?.kind === "select" && <Choice key={question.id} signIn={id} question={question} />}
      {question && question.kind !== "select" && <Entry key={question.id} signIn={signIn} question={question} />}
      {!failed && !question && <p role="status">{progress ?? waiting}</p>}
      {failed && (
        <p className="callout error" role="alert">
          {error}
        </p>
      )}
      <footer>
        <ServerButton label={failed ? "Back" : "Cancel"} act={() => pier.modelSetup.cancel(id)} />
        {failed && (
          <ServerButton label="Try again" className="primary" act={() => pier.modelSetup.signIn(provider, method)} />
        )}
      </footer>
    </section>
  );
}

function ProviderPage({
  link: { url, code, instructions },
}: {
  link: NonNullable<ProviderSignIn["link"]>;
}): JSX.Element {
  return (
    <>
      {instructions && <p>{instructions}</p>}
      {code && (
        <>
          <p>Enter this code on the provider's page. You can do that on any device.</p>
          <p className="beside">
            <code className="device-code">{code}</code>
            <CopyButton text={code} label="Copy the code" />
          </p>
        </>
      )}
      <p className="beside">
        <a className="button primary" href={url} target="_blank" rel="noreferrer">
          <ExternalLink size={15} /> <span className="subject">Open {url.split(/[/?#]/)[2]}</span>
        </a>
        <CopyButton text={url} label="Copy the link" />
      </p>
    </>
  );
}

function Choice({ signIn, question: { id, text, options = [] } }: { signIn: string; question: Question }): JSX.Element {
  const { modelSetup } = usePier();
  const { blocked, refusal, submit } = useSubmission();
  return (
    <fieldset className="stack choices">
      <legend>{text}</legend>
      {options.map((option) => (
        <button
          key={option.id}
          type="button"
          aria-disabled={blocked || undefined}
          onClick={() => submit(() => modelSetup.answer(signIn, id, option.id))}
        >
          {option.label}
          {option.description && <small>{option.description}</small>}
        </button>
      ))}
      {refusal}
    </fieldset>
  );
}

function Entry({ signIn, question }: { signIn: ProviderSignIn; question: Question }): JSX.Element {
  const { modelSetup } = usePier();
  const { busy, blocked, refusal, submit } = useSubmission();
  const isRedirect = question.kind === "manual_code";
  // The field is not controlled, since React would copy a key into its `value` attribute.
  const onSubmit = (event: FormEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const answer = String(new FormData(event.currentTarget).get("answer"));
    submit(() => modelSetup.answer(signIn.id, question.id, answer));
  };
  return (
    <form className="stack" onSubmit={onSubmit}>
      <label htmlFor={question.id}>{question.text}</label>
      <div className="inline-form">
        <input
          id={question.id}
          name="answer"
          type={question.kind === "secret" ? "password" : "text"}
          placeholder={question.placeholder}
          maxLength={LIMITS.secretLength}
          required={isRedirect}
          // With a link, opening it comes first, and a phone's keyboard would cover it.
          ref={signIn.link ? undefined : takeFocus}
          {...NOT_REMEMBERED}
        />
        <button type="submit" className="primary" aria-disabled={blocked || undefined} aria-busy={busy || undefined}>
          Continue
        </button>
      </div>
      {isRedirect && (
        <small>
          Unless this browser is on the server's machine, the provider's last page may fail to load. Paste that page's
          whole address here all the same.
        </small>
      )}
      {refusal}
    </form>
  );
}
