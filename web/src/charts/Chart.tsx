// Lines against time, with a legend that gives the values under the cursor, or else the newest.

import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import uPlot from "uplot";
import { live, ticks } from "../api/live";
import type { Column } from "../api/series";
import type { Unit } from "../api/types";
import * as format from "../format";
import { bounds, isOpen, type Period } from "../state/period";
import { numberParameter } from "../state/route";
import { useTopic } from "../state/topic";
import { useVisible } from "../ui/useVisible";
import { color, usePlot, valueAxis } from "./canvas";
import { cursorMoves, cursorTime, type Mark, Surface } from "./Surface";

export interface Line {
  label: string;
  help?: string;
  color: number;
  values: Column;
  /** A limit or a comparison is dashed. */
  dashed?: boolean;
}

interface Props {
  title: string;
  unit: Unit;
  period: Period;
  t: number[];
  /** The usual time between points. A much longer one is a gap. */
  stepMs: number;
  lines: Line[];
  marks?: Mark[];
  /** Shows the first known value large. */
  headline?: boolean;
  tools?: ComponentChildren;
}

const GAP_STEPS = 2.5;

export function Chart(props: Props) {
  const { title, unit, period, t, stepMs, lines, marks = [] } = props;
  const holder = useRef<HTMLDivElement>(null);
  const visible = useVisible(holder);
  useTopic(ticks, visible && isOpen(period));
  const range = bounds(period);

  const look = () => ({
    y: {
      range: (_: uPlot, _min: number, max: number | null): uPlot.Range.MinMax => [0, max ? max * 1.08 : 1],
    },
    axis: valueAxis(unit),
    series: [{}, ...lines.map((line) => lineLook(line, lines.filter(({ dashed }) => !dashed).length === 1))],
  });
  const lookKey = JSON.stringify([unit, lines.map(({ color, dashed }) => [color, dashed])]);
  usePlot(holder, visible ? lookKey : null, look, range, () =>
    withGaps(
      t,
      lines.map((line) => line.values),
      stepMs,
    ),
  );

  const reading = (time: number | undefined) => {
    const values = valuesAt(props, time).map(
      (value, index) => `${lines[index]?.label} ${format.BY_UNIT[unit](value)}`,
    );
    return `${format.time(time ?? range[1])}: ${values.join(", ")}`;
  };
  return (
    <figure class={props.headline ? "chart headline" : "chart"} aria-label={title}>
      <Legend {...props} active={visible} />
      <div class="plot">
        <div ref={holder} />
        <Surface label={title} range={range} marks={marks} active={visible} reading={reading} />
      </div>
    </figure>
  );
}

function Legend(props: Props & { active: boolean }) {
  useTopic(cursorMoves, props.active);
  const range = bounds(props.period);
  const picked = numberParameter("at") ?? -1;
  const values = valuesAt(
    props,
    cursorTime(range) ?? (picked >= range[0] && picked <= range[1] ? picked : undefined),
  );
  const show = format.BY_UNIT[props.unit];
  return (
    <figcaption>
      <div class="title">
        <strong>{props.title}</strong>
        {props.tools}
        {props.headline && (
          <span class="big">
            {show(values.find((value, index) => value !== null && !props.lines[index]?.dashed))}
          </span>
        )}
      </div>
      <ul class="legend">
        {props.lines.map((line, index) => (
          <li key={line.label} title={line.help}>
            <i class={line.dashed ? "dashed" : ""} style={{ color: color(line.color) }} />
            {line.label} <b>{show(values[index])}</b>
          </li>
        ))}
      </ul>
    </figcaption>
  );
}

/** The values at a time, or at the period's end. Where no point is near, they are unknown. */
function valuesAt({ t, lines, stepMs, period }: Props, time: number | undefined): Column {
  const wanted = time ?? bounds(period)[1];
  const after = t.findIndex((point) => point > wanted);
  const index = Math.max(0, (after < 0 ? t.length : after) - 1);
  const reach = GAP_STEPS * stepMs + (time === undefined ? 3000 : 0);
  const isStale = time === undefined && isOpen(period) && live.link !== "open";
  const isNear = !isStale && Math.abs((t[index] ?? 0) - wanted) <= reach;
  return lines.map((line) => (isNear ? (line.values[index] ?? null) : null));
}

function lineLook(line: Line, filled: boolean): uPlot.Series {
  const stroke = color(line.color);
  return {
    stroke,
    width: line.dashed ? 1 : 1.25,
    ...(line.dashed ? { dash: [4 * uPlot.pxRatio, 3 * uPlot.pxRatio] } : filled && { fill: `${stroke}1c` }),
    points: { show: false, size: 3, width: 0, fill: stroke, filter: lonePoints },
  };
}

/** A value between two gaps has no line, so it gets a dot. */
function lonePoints(plot: uPlot, series: number): number[] | null {
  const values = plot.data[series] ?? [];
  const lone: number[] = [];
  for (let index = 0; index < values.length; index++) {
    if (values[index] != null && values[index - 1] == null && values[index + 1] == null) lone.push(index);
  }
  return lone.length > 0 ? lone : null;
}

/** Where nothing was recorded there are no rows at all, so a row of nulls is put in to break the lines. */
function withGaps(t: number[], columns: Column[], stepMs: number): uPlot.AlignedData {
  const breaks = t.flatMap((time, index) =>
    time - (t[index - 1] ?? time) > GAP_STEPS * stepMs ? [index] : [],
  );
  const [times, broken] = [t.slice(), columns.map((column) => column.slice())];
  for (const index of breaks.reverse()) {
    times.splice(index, 0, (t[index] ?? 0) - stepMs);
    for (const column of broken) column.splice(index, 0, null);
  }
  return [times, ...broken];
}
