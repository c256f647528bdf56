// Charts with a line for each member of a set.

import { useLayoutEffect, useState } from "preact/hooks";
import { type Answer, apiUrl, poll, request } from "../api/http";
import { live } from "../api/live";
import type { SeriesColumns, ServerView } from "../api/types";
import { Chart } from "../charts/Chart";
import type { ChartPlan } from "../charts/layout";
import { isOpen, type Period, periodQuery, refreshMs } from "../state/period";
import { Loaded } from "../ui/blocks";

interface Props {
  servers: ServerView[];
  /** Each of one series. */
  plans: ChartPlan[];
  period: Period;
}

export function MemberCharts({ servers, plans, period }: Props) {
  const members = servers.filter(({ role }) => role !== "arbiter").map(({ name }) => name);
  const names = plans.flatMap(({ series }) => series).join();
  const [answer, setAnswer] = useState<Answer<SeriesColumns[]>>({});
  useLayoutEffect(() => {
    const load = (signal: AbortSignal) => {
      const parameters = { names, ...periodQuery(period) };
      return Promise.all(
        members.map((server) =>
          request<SeriesColumns>(apiUrl("series", { server, ...parameters }), { signal }),
        ),
      );
    };
    return poll(load, setAnswer, () => (isOpen(period) ? refreshMs(period) : undefined));
  }, [JSON.stringify([members, names, period]), live.epoch]);

  return (
    <Loaded answer={answer}>
      {(all) => {
        const stepMs = live.intervalMs;
        // Members are sampled at different instants of each step.
        const steps = all.map(({ t }) => t.map((time) => time - (time % stepMs)));
        const t = [...new Set(steps.flat())].sort((a, b) => a - b);
        const lines = (id: string) =>
          all.map(({ server, values }, member) => {
            const byTime = new Map(steps[member]?.map((time, index) => [time, values[id]?.[index] ?? null]));
            // A sample near a step's edge can leave one step without a row, which is no gap.
            const at = (time: number) =>
              (byTime.has(time) ? byTime.get(time) : byTime.get(time - stepMs)) ?? null;
            return { label: server, color: member, values: t.map(at) };
          });
        return (
          <div class="charts wide">
            {plans.map(({ title, series: [id = ""] }) => (
              <Chart
                key={id}
                title={title}
                unit={live.catalog.get(id)?.unit ?? "count"}
                period={period}
                t={t}
                stepMs={stepMs}
                lines={lines(id)}
              />
            ))}
          </div>
        );
      }}
    </Loaded>
  );
}
