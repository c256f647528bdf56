// A grid of one server's charts. A series with no value in the period is left out, and so is a chart of none.

import type { ComponentChildren } from "preact";
import { live, ticks } from "../api/live";
import { hasValues } from "../api/series";
import type { SeriesColumns } from "../api/types";
import type { Period } from "../state/period";
import { useTopic } from "../state/topic";
import { Chart, type Line } from "./Chart";
import { type ChartPlan, LIMITS } from "./layout";

interface Props {
  title?: string;
  plans: ChartPlan[];
  columns: SeriesColumns;
  period: Period;
  headline?: boolean;
  /** Stands in when there is no chart to show. */
  otherwise?: ComponentChildren;
}

export function SeriesCharts({ title, plans, columns, period, headline, otherwise }: Props) {
  const charts = plans.flatMap((plan) => {
    const lines = plan.series.flatMap((id, index): Line[] => {
      const [series, values] = [live.catalog.get(id), columns.values[id]];
      if (!series || !hasValues(values)) return [];
      return [{ label: series.title, help: series.help, color: index, values, dashed: LIMITS.has(id) }];
    });
    const unit = live.catalog.get(plan.series[0] ?? "")?.unit;
    return unit && lines.length > 0 ? [{ title: plan.title, unit, lines }] : [];
  });
  // A series may get its first value with any sample.
  useTopic(ticks);
  if (charts.length === 0) return <>{otherwise}</>;
  return (
    <>
      {title && <h2 class="section">{title}</h2>}
      <div class={headline ? "charts headlines" : "charts"}>
        {charts.map((chart) => (
          <Chart
            key={chart.title}
            {...chart}
            period={period}
            t={columns.t}
            stepMs={live.intervalMs}
            headline={headline}
          />
        ))}
      </div>
    </>
  );
}
