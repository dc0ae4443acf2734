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

/** "0.2 to 1.5", or "0.2" if that is the only one; nothing if all are missing. */
export function formatRange(values: (number | null | undefined)[], format = formatValue): string {
  const known = values.filter((value) => value != null);
  return known.length ? [...new Set([Math.min(...known), Math.max(...known)].map(format))].join(" to ") : "";
}

/** A column's name without its prefix. */
export const bare = (column: string) => column.replace(/^Metadata_/, "");

/** "12%", "0.4%", and never "0%" for some or "100%" for nearly all. */
export function formatShare(part: number, whole: number): string {
  const percent = whole && (100 * part) / whole;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  return percent > 99 && percent < 100 ? ">99%" : `${Number(percent.toFixed(percent < 10 ? 1 : 0))}%`;
}

/** A message of the library, with the page's fields where it names options of the command line. */
export const withFieldNames = (message: string, fields: Record<string, string>) =>
  message.replace(/(?<=^|[\s(])--([a-z-]+)/g, (flag, option: string) =>
    Object.hasOwn(fields, option) ? `“${fields[option]}”` : flag,
  );
