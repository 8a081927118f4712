/** The list of a review's files, beside one scrolling diff of them all. */

import { type JSX, memo, type RefObject, useCallback, useEffect, useLayoutEffect, useRef, useState } from "react";
import type { ChangedFile } from "../../index.ts";
import { FileSummary } from "../ui/FileSummary.tsx";
import { ReadingPlace } from "./anchor.ts";
import { DiscardGuard } from "./discarding.tsx";
import { FileSection } from "./FileSection.tsx";
import { moveFocus } from "./focus.ts";

interface Props {
  files: ChangedFile[];
  since: string;
  sideBySide: boolean;
  listShown: boolean;
  onChosen(): void;
}

export function Files({ files, since, sideBySide, listShown, onChosen }: Props): JSX.Element {
  const scroller = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const list = useRef<HTMLElement>(null);
  const place = useRef<ReadingPlace>(undefined);
  const [current, setCurrent] = useState<string>();
  const [lastFocused, setLastFocused] = useState<string>();
  const tabStop = files.find(({ path }) => path === (lastFocused ?? current)) ?? files[0];
  const keepPlace = useCallback(() => setCurrent(place.current?.keep()?.getAttribute("data-path") ?? undefined), []);

  useLayoutEffect(() => {
    if (!scroller.current || !content.current) return;
    place.current = new ReadingPlace(scroller.current, content.current);
    const observer = new ResizeObserver(keepPlace);
    observer.observe(content.current);
    return () => observer.disconnect();
  }, [keepPlace]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: files can change places and leave the height as it was.
  useLayoutEffect(keepPlace, [files]);
  useEffect(() => {
    if (current) list.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }, [current]);

  const goTo = useCallback(
    (path: string): void => {
      const section = [...(content.current?.children ?? [])].find((one) => one.getAttribute("data-path") === path);
      if (section) place.current?.goTo(section);
      onChosen();
    },
    [onChosen],
  );
  return (
    <div className="review-body">
      {listShown && (
        <nav ref={list} className="listing" aria-label="Changed files">
          {files.map((file) => (
            <ListedFile
              key={file.path}
              file={file}
              current={file.path === current}
              tabStop={file === tabStop}
              onFocus={setLastFocused}
              onChoose={goTo}
            />
          ))}
        </nav>
      )}
      <section ref={scroller} className="review-scroller" aria-label="Diff" tabIndex={0} onScroll={keepPlace}>
        <div ref={content}>
          <DiscardGuard files={files}>
            <Sections files={files} since={since} sideBySide={sideBySide} scroller={scroller} />
          </DiscardGuard>
        </div>
      </section>
    </div>
  );
}

type SectionsProps = Pick<Props, "files" | "since" | "sideBySide"> & { scroller: RefObject<HTMLElement | null> };

const Sections = memo(function Sections({ files, ...shared }: SectionsProps): JSX.Element[] {
  return files.map((file) => <FileSection key={file.path} file={file} {...shared} />);
});

interface ListedProps {
  file: ChangedFile;
  current: boolean;
  tabStop: boolean;
  onFocus(path: string): void;
  onChoose(path: string): void;
}

const ListedFile = memo(function ListedFile({ file, current, tabStop, onFocus, onChoose }: ListedProps): JSX.Element {
  return (
    <button
      type="button"
      aria-current={current || undefined}
      tabIndex={tabStop ? 0 : -1}
      onFocus={() => onFocus(file.path)}
      onKeyDown={(event) => moveFocus(event, "nav", "button")}
      onClick={() => onChoose(file.path)}
    >
      <FileSummary file={file} />
    </button>
  );
});
