import { File, X } from "lucide-react";
import type { JSX } from "react";
import { IconButton } from "../ui/IconButton.tsx";
import { Picture } from "../ui/Picture.tsx";
import { useSignal } from "../util/signal.ts";
import type { Draft } from "./draft.ts";

/** The images and files of a draft, each with a button that removes it. */
export function AttachedList({ draft }: { draft: Draft }): JSX.Element | null {
  const { images, files } = useSignal(draft);
  if (images.length + files.length === 0) return null;
  return (
    <div className="pictures">
      {images.map((image, index) => (
        <div key={index} className="attached">
          <Picture {...image} alt={`Attached image ${index + 1}`} />
          <IconButton
            icon={X}
            label="Remove image"
            onClick={() => draft.change({ images: images.toSpliced(index, 1) })}
          />
        </div>
      ))}
      {files.map(({ name }, index) => (
        <div key={index} className="attached file">
          <File size={15} />
          <span className="subject">{name}</span>
          <IconButton
            icon={X}
            label={`Remove ${name}`}
            onClick={() => draft.change({ files: files.toSpliced(index, 1) })}
          />
        </div>
      ))}
    </div>
  );
}
