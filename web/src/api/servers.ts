// Servers as they were: those of a period, and those that are no longer watched.

import { useMemo, useRef } from "preact/hooks";
import { type KnownServer, knownServer, now, rememberFormer } from "../state/live";
import { bounds, type Period } from "../state/period";
import { queryString } from "../state/route";
import { knownServersIn, type Scope } from "../state/scope";
import { type Answer, useApi } from "./http";
import type { HistoryStatus, ServerView } from "./types";

/** Fills `live.former` whenever the history names a server that it lacks. The answer has data once it is complete. */
export function useFormerServers(history: Answer<HistoryStatus>): Answer<unknown> {
  const missing = history.data?.servers.filter(({ name, watched }) => !watched && !knownServer(name)) ?? [];
  const revision = missing.map(({ name }) => name).join();
  const answer = useApi<ServerView[]>(revision ? "servers" : null, { from: 0 }, { revision });
  // Not an effect: the views that are rendered next must already know them.
  useMemo(() => answer.data && rememberFormer(answer.data), [answer.data]);
  return revision ? answer : history;
}

/**
 * The servers that were in the scope at any time of the period, each as it was at the period's end.
 * If none was, those that are in it now or were in it last.
 */
export function useServers(scope: Scope, period: Period): Answer<KnownServer[]> {
  const asOf = period.end !== undefined && period.end < now() ? period.end : undefined;
  // Of the present, the frames tell all but who has left a set and is still watched.
  const asks = asOf !== undefined || scope.set || scope.cluster || scope.deployment;
  const { data, error } = useApi<ServerView[] | null>(asks ? "servers" : null, scope, {
    period,
    everyMs: period.end === undefined ? period.span / 10 : undefined,
    mayBeMissing: true,
  });
  const known = knownServersIn(scope);
  const present = () =>
    [...new Set([...known, ...(data ?? []).flatMap(({ name }) => knownServer(name) ?? [])])].filter(
      ({ health, since }) => health !== "not_watched" || since > bounds(period)[0],
    );
  const found = asOf === undefined ? present() : data?.map((server) => ({ ...server, asOf }));

  // Another period's servers stay until the new ones come, so that a zoom does not blank the view.
  const shown = useRef<{ key: string; servers: KnownServer[] }>(undefined);
  const key = queryString(scope);
  if (found || data === null) shown.current = { key, servers: found?.length ? found : known };
  return {
    data: shown.current?.key === key ? shown.current.servers : undefined,
    error: asOf === undefined ? undefined : error,
  };
}
