import type { JSX } from "react";
import { useSession } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { FileText, Lines } from "../text/Code.tsx";
import { patchLines } from "../text/diffs.ts";
import { languageOf } from "../text/highlight.ts";
import { PICTURE_TYPES, Picture } from "../ui/Picture.tsx";

const PICTURE_BYTES = 16 * 2 ** 20;

interface Props {
  path: string;
  /** Changes whenever the file may have changed. */
  version: string;
}

export function FileView({ path, version }: Props): JSX.Element {
  const { files } = useSession();
  const mimeType = `image/${languageOf(path)?.toLowerCase().replace("jpg", "jpeg")}`;
  const isPicture = PICTURE_TYPES.includes(mimeType);
  const { value, error } = useLoad(
    () => files.read(path, { length: isPicture ? PICTURE_BYTES : undefined }),
    [version],
  );
  if (!value) return <p className="notice">{error ?? "Reading…"}</p>;

  const { data, size } = value;
  if (isPicture) return <Picture data={data} mimeType={mimeType} alt={path} />;
  if (size === 0) return <p className="notice">This file is empty.</p>;
  if (data.includes(0)) return <p className="notice">This is a binary file of {size.toLocaleString()} bytes.</p>;
  return (
    <>
      <FileText text={new TextDecoder().decode(data)} language={languageOf(path)} />
      {data.length < size && <p className="notice">Only the start of this file is shown.</p>}
    </>
  );
}

export function FileDiff({ path, version }: Props): JSX.Element {
  const { files } = useSession();
  const { value, error } = useLoad(() => files.diff(path), [version]);
  if (!value) return <p className="notice">{error ?? "Reading…"}</p>;

  if (path.endsWith("/"))
    return <p className="notice">This is another git repository. Its changes are not shown here.</p>;
  const lines = patchLines(value.patch);
  if (lines.length === 0) return <p className="notice">It has no changed lines to show.</p>;
  return (
    <>
      <Lines lines={lines} language={languageOf(path)} />
      {value.truncated && <p className="notice">Only the start of this diff is shown.</p>}
    </>
  );
}
