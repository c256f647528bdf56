// A few minutes of one series, small enough for a table cell.

import type { Column } from "../api/series";

const [WIDTH, HEIGHT, STEPS] = [72, 20, 30];

interface Props {
  t: number[];
  values: Column;
  range: [number, number];
  intervalMs: number;
}

export function Sparkline({ t, values, range: [from, to], intervalMs }: Props) {
  // Means over whole, fixed steps of the clock, so that the line slides and does not shiver.
  const stepMs = Math.max((to - from) / STEPS, 2 * intervalMs);
  const steps = new Map<number, { sum: number; count: number }>();
  values.forEach((value, index) => {
    const step = Math.floor((t[index] ?? 0) / stepMs);
    if (value === null || step * stepMs < from || (step + 1) * stepMs > to) return;
    const { sum, count } = steps.get(step) ?? { sum: 0, count: 0 };
    steps.set(step, { sum: sum + value, count: count + 1 });
  });
  const top = Math.max(0, ...[...steps.values()].map(({ sum, count }) => sum / count)) || 1;
  let [line, area] = ["", ""];
  for (const [step, { sum, count }] of steps) {
    const x = (((step * stepMs - from) / (to - from)) * WIDTH).toFixed(1);
    const point = `${x} ${(HEIGHT - 1 - (sum / count / top) * (HEIGHT - 3)).toFixed(1)}`;
    line += `${steps.has(step - 1) ? "L" : "M"}${point}h0`;
    area += `${steps.has(step - 1) ? "" : `M${x} ${HEIGHT}`}L${point}${steps.has(step + 1) ? "" : `V${HEIGHT}z`}`;
  }
  return (
    <svg class="sparkline" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} aria-hidden="true">
      <path d={area} />
      <path d={line} />
    </svg>
  );
}
