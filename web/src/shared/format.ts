const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const formatCount = (count: number) => whole.format(count);

/** "1 cell", "2,749 cells". */
export const counted = (count: number, noun: string) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A measured value: whole from 100 on, three digits below that, and a dash where it is missing. */
export function formatValue(value: number | null | undefined): string {
  if (value == null || Number.isNaN(value)) return "–";
  return (Math.abs(value) >= 100 ? whole : significant).format(value);
}
