import type { JSX } from "react";
import type { Block, Item } from "../../../index.ts";
import { useSession } from "../../state/context.ts";
import { useLoad } from "../../state/loading.ts";
import { Picture } from "../../ui/Picture.tsx";

export function Images({ item }: { item: Item }): JSX.Element | null {
  const images = item.content.filter((block) => block.type === "image");
  if (images.length === 0) return null;
  return (
    <div className="pictures">
      {images.map((image, index) => (
        <StoredImage key={index} image={image} alt={`Image ${index + 1}`} />
      ))}
    </div>
  );
}

function StoredImage({ image, alt }: { image: Extract<Block, { type: "image" }>; alt: string }): JSX.Element {
  const session = useSession();
  const { value } = useLoad(() => session.fetch(image.data), [image.data.id]);
  return <Picture data={value} mimeType={image.mimeType} alt={alt} />;
}
