import type { CSSProperties, MouseEvent, ReactNode } from "react";

interface Props {
  name: string;
  colour: string;
  chosen: boolean;
  /** What is written, if not the whole name. */
  text?: string;
  depth?: number;
  /** Follows the name. */
  badge?: ReactNode;
  onClick: (event: MouseEvent) => void;
  /** The row's further columns. */
  children: ReactNode;
}

/** A class as a row of a list. */
export function ClassButton({ name, colour, chosen, text = name, depth = 0, badge, onClick, children }: Props) {
  return (
    <button
      type="button"
      className="class-row"
      aria-label={name}
      aria-pressed={chosen}
      style={{ "--colour": colour } as CSSProperties}
      onClick={onClick}
    >
      <span className="class-name" style={{ paddingLeft: 14 * depth }} title={name}>
        <span className="class-mark" />
        <span>{text}</span>
        {badge}
      </span>
      {children}
    </button>
  );
}
