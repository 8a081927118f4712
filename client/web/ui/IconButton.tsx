import type { LucideIcon } from "lucide-react";
import type { ComponentProps, JSX } from "react";

interface Props extends ComponentProps<"button"> {
  icon: LucideIcon;
  label: string;
}

export function IconButton({ icon: Icon, label, ...rest }: Props): JSX.Element {
  return (
    <button type="button" className="icon" aria-label={label} title={label} {...rest}>
      <Icon size={17} />
    </button>
  );
}
