import { type JSX, useLayoutEffect, useRef } from "react";

let typesetter: typeof import("./typeset.ts") | undefined;

/** Shows the TeX source until the typesetter has loaded, and keeps showing it if loading fails. */
export function Maths({ tex, display = false }: { tex: string; display?: boolean }): JSX.Element {
  const ref = useRef<HTMLSpanElement>(null);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    element.textContent = tex;
    if (typesetter) return typesetter.typeset(tex, element, display);

    let wanted = true;
    const draw = (loaded: typeof typesetter): void => {
      typesetter = loaded;
      if (wanted) loaded?.typeset(tex, element, display);
    };
    import("./typeset.ts").then(draw, () => {});
    return () => {
      wanted = false;
    };
  }, [tex, display]);
  return <span ref={ref} className={display ? "maths display" : "maths"} />;
}
