// A server's series over a period: fetched once, then grown by the websocket's samples.

import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { live, onFrame } from "../state/live";
import { bounds, isLive, isOpen, MINUTE, type Period, periodQuery, refreshMs } from "../state/period";
import { type Answer, apiUrl, poll, request } from "./http";
import type { SeriesColumns } from "./types";

export type Column = (number | null)[];

/** Longer periods come in coarser steps, to which single samples cannot be added. */
const STREAMED_SPAN = 15 * MINUTE;
const STREAMED_POINTS = 10_000;
const POINTS = 400;

/** With no names, every series. A null server asks for nothing. The columns grow in place. */
export function useSeries(server: string | null, period: Period, names?: string[]): Answer<SeriesColumns> {
  const [answer, setAnswer] = useState<Answer<SeriesColumns>>({});
  const key = JSON.stringify([server, period, names]);
  useLayoutEffect(() => {
    if (server === null) return;
    const isShort = period.span <= STREAMED_SPAN;
    const streams = isLive(period) && isShort;
    let columns: SeriesColumns | undefined;
    let early: [number, Record<string, number | null>][] = [];

    const stopFrames = onFrame((frame) => {
      if (!streams || frame.type !== "sample" || frame.server !== server) return;
      if (columns?.step_ms) return;
      if (columns) append(columns, frame.time, frame.values, bounds(period)[0]);
      else early = [...early.slice(-30), [frame.time, frame.values]];
    });
    const url = () =>
      apiUrl("series", {
        server,
        names: names?.join(),
        points: isShort ? STREAMED_POINTS : POINTS,
        ...periodQuery(period),
      });
    const stopPolling = poll(
      (signal) => request<SeriesColumns>(url(), { signal }),
      ({ data, error }) => {
        if (data && !data.step_ms)
          for (const [time, values] of early.splice(0)) append(data, time, values, 0);
        columns = data;
        setAnswer((old) => ({ data: data ?? old.data, error }));
      },
      () => (isOpen(period) && (!streams || columns?.step_ms) ? refreshMs(period) : undefined),
    );
    return () => {
      stopFrames();
      stopPolling();
    };
  }, [key, live.epoch]);
  // Another period's data stays until the new one comes, so that a zoom does not blank the charts.
  return useMemo(() => (answer.data?.server === server ? answer : { error: answer.error }), [answer, server]);
}

function append(
  columns: SeriesColumns,
  time: number,
  values: Record<string, number | null>,
  from: number,
): void {
  if (time <= (columns.t.at(-1) ?? 0)) return;
  columns.t.push(time);
  const expired = Math.max(
    0,
    columns.t.findIndex((kept) => kept >= from),
  );
  columns.t.splice(0, expired);
  for (const [name, column] of Object.entries(columns.values)) {
    column.push(values[name] ?? null);
    column.splice(0, expired);
  }
}

export function hasValues(column: Column | undefined): column is Column {
  return column?.some((value) => value !== null) ?? false;
}
