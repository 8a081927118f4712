import { type JSX, useEffect, useState } from "react";

/** SVG is left out, because it could run a script if it were opened in a tab of its own. */
export const PICTURE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

interface Props {
  /** Undefined while the image loads. Its space is reserved, so that nothing moves when it appears. */
  data: Uint8Array | undefined;
  mimeType: string;
  alt: string;
}

export function Picture({ data, mimeType, alt }: Props): JSX.Element {
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    if (!data || !PICTURE_TYPES.includes(mimeType)) return;
    const made = URL.createObjectURL(new Blob([data.slice()], { type: mimeType }));
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [data, mimeType]);

  if (!url) return <span className="picture muted">{alt}</span>;
  return (
    <a className="picture" href={url} target="_blank" rel="noreferrer">
      <img src={url} alt={alt} />
    </a>
  );
}
