// One server: the four headline figures, its slow queries, and charts of the rest.

import { useApi } from "../api/http";
import { now, ticks } from "../api/live";
import { useSeries } from "../api/series";
import type { ServerView, ShapeSummary } from "../api/types";
import { HEADLINES, sections } from "../charts/layout";
import { SeriesCharts } from "../charts/SeriesCharts";
import * as format from "../format";
import { AlertList, firingAlerts } from "../parts/AlertList";
import { Coverage } from "../parts/Coverage";
import { FeaturesOff, HealthNotice, HealthStatus, roleOf } from "../parts/health";
import { PeriodPicker } from "../parts/PeriodPicker";
import { SlowOperations } from "../parts/SlowOperations";
import { byTier, ShapeTable, totals } from "../parts/shapes";
import { chosenPeriod, type Period } from "../state/period";
import { linkTo } from "../state/route";
import { chosenScope, leadServer, only, type Scope } from "../state/scope";
import { useTopic } from "../state/topic";
import { Empty, Heading, Loaded, Panel } from "../ui/blocks";

const SKEW_WORTH_SAYING_SECONDS = 3;

export function Server() {
  const server = leadServer(chosenScope());
  const period = chosenPeriod();
  const series = useSeries(server?.name ?? null, period);
  if (!server) return null;
  const scope = only(server.name);
  const columns = series.data;
  return (
    <>
      <Heading title={server.name} about={<Facts server={server} />}>
        <PeriodPicker />
      </Heading>
      <HealthNotice server={server} />
      <AlertList alerts={firingAlerts(scope)} most={3} />
      <div class="reserved">
        <Loaded answer={series}>
          {(columns) => (
            <SeriesCharts
              plans={HEADLINES}
              columns={columns}
              period={period}
              headline
              otherwise={<Empty>No samples in this period.</Empty>}
            />
          )}
        </Loaded>
      </div>
      {server.role !== "arbiter" && (
        <>
          <div class="pair">
            <TopShapes scope={scope} period={period} />
            <SlowOperations scope={scope} period={period} internal={false} brief />
          </div>
          <Coverage scope={scope} brief />
        </>
      )}
      {columns &&
        sections().map(({ title, charts }) => (
          <SeriesCharts key={title} title={title} plans={charts} columns={columns} period={period} />
        ))}
      {server.features_off.length > 0 && <h2 class="section">Features that are off</h2>}
      <FeaturesOff server={server} />
    </>
  );
}

function Facts({ server }: { server: ServerView }) {
  useTopic(ticks);
  const skew = server.clock_skew_seconds ?? 0;
  const facts = [
    server.set ? `${roleOf(server) ?? "Member"} of ${server.set}` : roleOf(server),
    server.version && `MongoDB ${server.version}`,
    server.storage_engine,
    server.up && server.started !== null && `running for ${format.roughly(now() - server.started)}`,
    Math.abs(skew) >= SKEW_WORTH_SAYING_SECONDS &&
      `its clock is ${format.seconds(Math.abs(skew))} ${skew > 0 ? "ahead" : "behind"}`,
  ];
  return (
    <>
      <HealthStatus server={server} />
      <span>{facts.filter(Boolean).join(" · ")}</span>
    </>
  );
}

function TopShapes({ scope, period }: { scope: Scope; period: Period }) {
  const answer = useApi<ShapeSummary[]>("shapes", { ...scope, internal: false }, { period });
  const [shapes] = byTier(answer.data ?? []);
  return (
    <Panel
      title="Shapes by total time"
      note={totals(shapes)}
      tools={<a href={linkTo("queries", scope)}>All queries</a>}
    >
      <Loaded answer={answer}>
        {() => (
          <ShapeTable
            name="Shapes"
            shapes={shapes}
            link={scope}
            brief
            empty="No slow operation was logged in this period."
          />
        )}
      </Loaded>
    </Panel>
  );
}
