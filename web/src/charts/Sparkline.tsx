// A few minutes of one series, small enough for a table cell.

import type { Column } from "../api/series";

const [WIDTH, HEIGHT] = [72, 20];

interface Props {
  t: number[];
  values: Column;
  range: [number, number];
  stepMs: number;
}

export function Sparkline({ t, values, range: [from, to], stepMs }: Props) {
  const top = values.reduce<number>((most, value) => Math.max(most, value ?? 0), 0) || 1;
  let path = "";
  values.forEach((value, index) => {
    const time = t[index] ?? 0;
    if (value === null || time < from) return;
    const joins = path && values[index - 1] != null && time - (t[index - 1] ?? 0) <= 2.5 * stepMs;
    const [x, y] = [((time - from) / (to - from)) * WIDTH, HEIGHT - 1 - (value / top) * (HEIGHT - 2)];
    path += `${joins ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`;
  });
  return (
    <svg class="sparkline" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} aria-hidden="true">
      <path d={path} />
    </svg>
  );
}
