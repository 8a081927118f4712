import { CornerLeftUp, Folder } from "lucide-react";
import { type JSX, useState } from "react";
import { usePier } from "../state/context.ts";
import { useLoad } from "../state/loading.ts";
import { useWorkspaceChanges } from "../state/workspaces.ts";
import { baseName } from "../util/format.ts";
import { Ask } from "./Ask.tsx";
import { WorkspacesButton } from "./workspaces/opening.tsx";

const TYPING_MS = 100;

export function DirectoryPicker({
  start = "",
  onChoose,
}: {
  start?: string;
  onChoose(path: string): unknown;
}): JSX.Element {
  const pier = usePier();
  const [path, setPath] = useState(start);
  const changes = useWorkspaceChanges();
  const { value: listing, error } = useLoad(() => pier.browse(path.trim() || undefined), [path, changes], TYPING_MS);
  const choose = async (): Promise<unknown> => onChoose((await pier.browse(path.trim() || ".")).path ?? "");
  const visible = listing?.directories.filter((child) => !listing.path || !baseName(child).startsWith("."));

  return (
    <Ask title="Choose a directory" verb="Use this directory" onSubmit={choose}>
      <label>
        Directory on the server
        <input value={path} placeholder="Pick a workspace below" onChange={(event) => setPath(event.target.value)} />
      </label>
      <div className="listing">
        {(listing?.path || error) && (
          <button type="button" onClick={() => setPath(listing?.parent ?? "")}>
            <CornerLeftUp size={16} /> {listing?.parent ? "Up" : "Workspaces"}
          </button>
        )}
        {visible?.map((child) => (
          <button type="button" key={child} onClick={() => setPath(child)}>
            <Folder size={16} /> <span>{listing?.path ? baseName(child) : child}</span>
          </button>
        ))}
      </div>
      {error && <p className="muted">{error}</p>}
      <WorkspacesButton suggested={error && path} onAdded={setPath} />
    </Ask>
  );
}
