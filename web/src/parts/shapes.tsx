// Tables of query shapes.

import type { ShapeSummary } from "../api/types";
import * as format from "../format";
import { linkTo, type Parameters } from "../state/route";
import { Tag } from "../ui/blocks";
import { type Column, figure, moment, Table, timeMeter } from "../ui/Table";

interface Named {
  namespace: string;
  operation: string;
  shape: string;
  internal: boolean;
}

/** With no id, there is no page to link to. */
export function ShapeName({
  of,
  id,
  link,
}: {
  of: Named;
  id: string | undefined;
  link?: Parameters | undefined;
}) {
  const Name = id ? "a" : "span";
  return (
    <Name
      class="shape"
      href={id && linkTo("queries", link, id)}
      title={`${of.operation} ${of.namespace} ${of.shape}`}
    >
      <span>
        <b>{of.operation}</b> {of.namespace} {of.internal && <Tag>internal</Tag>}
      </span>
      <code>{of.shape}</code>
    </Name>
  );
}

function CauseTag({ shape }: { shape: ShapeSummary }) {
  if (shape.cause === "unknown") return <span class="muted">Unknown</span>;
  return <Tag tone={shape.advice.length > 0 ? "warning" : undefined}>{format.words(shape.cause)}</Tag>;
}

/** The tier that totals are taken from, and the routers' shapes if both tiers are there. */
export function byTier(shapes: ShapeSummary[]): [headline: ShapeSummary[], routers: ShapeSummary[]] {
  const [servers, routers] = [
    shapes.filter(({ tier }) => tier === "server"),
    shapes.filter(({ tier }) => tier === "router"),
  ];
  return servers.length > 0 ? [servers, routers] : [routers, []];
}

export function totals(shapes: ShapeSummary[]): string {
  const sum = (pick: (shape: ShapeSummary) => number) =>
    shapes.reduce((total, shape) => total + pick(shape), 0);
  if (shapes.length === 0) return "";
  return `${format.plural(
    sum((shape) => shape.count),
    "operation",
  )}, ${format.millis(sum((shape) => shape.total_ms))} in all`;
}

interface Props {
  name: string;
  /** All of one tier. */
  shapes: ShapeSummary[];
  empty: string;
  brief?: boolean;
  link?: Parameters;
  sort?: string;
  onSort?: (sort: string) => void;
}

export function ShapeTable({ shapes, brief, link, sort = "-Total", ...table }: Props) {
  const whole = shapes.reduce((total, shape) => total + shape.total_ms, 0);
  const detail = brief ? "saved" : "figure extra";
  const columns: Column<ShapeSummary>[] = [
    { title: "Operation", kind: "saved", value: (row) => row.operation },
    {
      title: "Shape",
      kind: "main",
      value: (row) => `${row.namespace} ${row.shape}`,
      cell: (row) => (row.other ? "Every further shape" : <ShapeName of={row} id={row.id} link={link} />),
    },
    { title: "Cause", kind: "extra", value: (row) => row.cause, cell: (row) => <CauseTag shape={row} /> },
    timeMeter("Total", (row) => row.total_ms, whole),
    figure("Count", (row) => row.count),
    figure("Median", (row) => row.p50_ms, format.millis, detail),
    figure("p95", (row) => row.p95_ms, format.millis, detail),
    figure("Slowest", (row) => row.max_ms, format.millis, detail),
    figure("Read per result", (row) => row.docs_per_returned, format.number, detail),
    moment("Last seen", (row) => row.last_seen, detail),
    { title: "Id", kind: "saved", value: (row) => row.id },
    { title: "Advice", kind: "saved", value: (row) => row.advice.map(({ command }) => command).join("; ") },
  ];
  return (
    <Table
      {...table}
      columns={columns}
      rows={shapes}
      rowKey={(row) => row.id}
      sort={sort}
      page={brief ? 5 : 15}
    />
  );
}
