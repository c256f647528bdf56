// Charts with a line for each member of a set.

import { useLayoutEffect, useState } from "preact/hooks";
import { type Answer, apiUrl, poll, request } from "../api/http";
import type { SeriesColumns, ServerView } from "../api/types";
import { Chart } from "../charts/Chart";
import type { ChartPlan } from "../charts/layout";
import { seriesLine } from "../charts/SeriesCharts";
import type { Mark } from "../charts/Surface";
import { live } from "../state/live";
import { isOpen, type Period, periodQuery, refreshMs } from "../state/period";
import { Loaded } from "../ui/blocks";

interface Props {
  servers: ServerView[];
  /** Each of one series. */
  plans: ChartPlan[];
  period: Period;
  marks: Mark[] | undefined;
}

export function MemberCharts({ servers, plans, period, marks }: Props) {
  const members = servers.filter(({ role }) => role !== "arbiter").map(({ name }) => name);
  const names = plans.flatMap(({ series }) => series).join();
  const [answer, setAnswer] = useState<Answer<SeriesColumns[]>>({});
  useLayoutEffect(() => {
    const url = (server: string) => apiUrl("series", { server, names, ...periodQuery(period) });
    return poll(
      (signal) => Promise.all(members.map((server) => request<SeriesColumns>(url(server), { signal }))),
      ({ data, error }) => setAnswer((old) => ({ data: data ?? old.data, error })),
      () => (isOpen(period) ? refreshMs(period) : undefined),
    );
  }, [JSON.stringify([members, names, period]), live.epoch]);

  return (
    <Loaded answer={answer}>
      {(all) =>
        all.length > 0 && (
          <div class="charts wide">
            {plans.map(({ title, series: [id = ""] }) => {
              const lines = all.map((columns, index) => ({
                ...seriesLine(columns, id, index),
                label: columns.server,
              }));
              const unit = live.catalog.get(id)?.unit ?? "count";
              return <Chart key={id} title={title} unit={unit} period={period} lines={lines} marks={marks} />;
            })}
          </div>
        )
      }
    </Loaded>
  );
}
