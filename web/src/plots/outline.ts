/** Histograms as filled curves. Heights go with the root of the count, so that rare cells show beside a peak. */

const SMOOTH_ENOUGH = 5000;

export const total = (counts: number[]) => counts.reduce((sum, count) => sum + count, 0);

function smoothed(counts: number[]): number[] {
  let smooth = counts;
  for (let pass = total(counts) < SMOOTH_ENOUGH ? 4 : 1; pass > 0; pass--) {
    smooth = smooth.map((count, bin, all) => ((all[bin - 1] ?? count) + 2 * count + (all[bin + 1] ?? count)) / 4);
  }
  return smooth;
}

/** The count that reaches the top. A spike of zeros is cut off, or it would flatten all else. */
export function peakOf(counts: number[]): number {
  const [first = 0, second = 0] = counts.toSorted((a, b) => b - a);
  return Math.min(Math.max(...smoothed(counts)), 3 * (second || first)) || 1;
}

/** An SVG path that stands on y = `height`, and spans only the bins from the first to the last that are filled. */
export function outline(counts: number[], peak: number, width: number, height: number): string {
  const [first, last] = [counts.findIndex(Boolean), counts.findLastIndex(Boolean)];
  if (first < 0) return "";
  const x = (bin: number) => ((bin * width) / counts.length).toFixed(1);
  const tops = smoothed(counts)
    .slice(first, last + 1)
    .map((count) => (height * (1 - Math.sqrt(Math.min(count / peak, 1)))).toFixed(1));
  const curve = tops.map((top, index) => `L${x(first + index + 0.5)} ${top}`).join("");
  return `M${x(first)} ${height}V${tops[0]}${curve}H${x(last + 1)}V${height}Z`;
}
