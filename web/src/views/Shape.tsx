// One shape: why it is slow, what to do, and its figures.

import { useApi } from "../api/http";
import type { ShapeSummary, Share } from "../api/types";
import * as format from "../format";
import { Coverage } from "../parts/Coverage";
import { PeriodPicker } from "../parts/PeriodPicker";
import { SlowOperations } from "../parts/SlowOperations";
import { chosenPeriod } from "../state/period";
import { chosenScope, describe } from "../state/scope";
import { Empty, Figures, Heading, Loaded, Meter, Panel } from "../ui/blocks";
import { figure, moment, Table } from "../ui/Table";

export function Shape({ id }: { id: string }) {
  const [scope, period] = [chosenScope(), chosenPeriod()];
  const answer = useApi<ShapeSummary[]>("shapes", { ...scope, shape: id }, { period });
  const shape = answer.data?.find((shape) => shape.id === id);
  const about = `${describe(scope)} · shape ${id}${shape?.tier === "router" ? " · as routers saw it" : ""}`;
  return (
    <>
      <Heading title={shape ? `${shape.operation} on ${shape.namespace}` : "Shape"} about={about}>
        <PeriodPicker />
      </Heading>
      <Loaded answer={answer}>
        {() =>
          shape ? (
            <Details shape={shape} />
          ) : (
            <Empty>This shape was not slow in this period. Choose a longer one.</Empty>
          )
        }
      </Loaded>
      <Coverage scope={scope} brief />
      <SlowOperations scope={scope} period={period} internal shape={id} />
    </>
  );
}

function Details({ shape }: { shape: ShapeSummary }) {
  return (
    <>
      <Panel title="Shape" note={shape.partial && "The log cut this command, so parts may be missing"}>
        <div class="body">
          {shape.shape && <code class="block">{shape.shape}</code>}
          <Figures
            items={[
              ["Operations", format.count(shape.count)],
              ["Total time", format.millis(shape.total_ms)],
              ["Median", format.millis(shape.p50_ms)],
              ["p95", format.millis(shape.p95_ms)],
              ["p99", format.millis(shape.p99_ms)],
              ["Slowest", format.millis(shape.max_ms)],
              ["Read per result", format.number(shape.docs_per_returned)],
              ["Failed", format.count(shape.errors)],
            ]}
          />
        </div>
      </Panel>
      <div class="pair">
        <Shares title="Plans" of="Plan" shares={shape.plans} whole={shape.total_ms} />
        <Shares title="Applications" of="Application" shares={shape.applications} whole={shape.total_ms} />
      </div>
    </>
  );
}

function Shares({ title, of, shares, whole }: { title: string; of: string; shares: Share[]; whole: number }) {
  return (
    <Panel title={title}>
      <Table<Share>
        name={title}
        rows={shares}
        empty={`The log names no ${of.toLowerCase()}.`}
        columns={[
          {
            title: of,
            kind: "main",
            value: (row) => row.name,
            cell: (row) => <code class="wrapped">{row.name}</code>,
          },
          {
            ...figure("Total", (row) => row.total_ms, format.millis),
            cell: (row) => <Meter part={row.total_ms / whole}>{format.millis(row.total_ms)}</Meter>,
          },
          figure("Count", (row) => row.count),
          moment("First seen", (row) => row.first_seen, "figure extra"),
          moment("Last seen", (row) => row.last_seen, "figure extra"),
        ]}
      />
    </Panel>
  );
}
