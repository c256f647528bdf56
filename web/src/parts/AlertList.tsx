// Alerts as a list of sentences, each a link to its own page.

import { live } from "../api/live";
import type { Alert } from "../api/types";
import * as format from "../format";
import { linkTo } from "../state/route";
import { includes, type Scope } from "../state/scope";
import { Status } from "../ui/blocks";

export function alertsIn(scope: Scope): Alert[] {
  const alerts = [...live.alerts.values()];
  return alerts.filter(({ server }) => scope.server === server || includes(scope, live.servers.get(server)));
}

/** The most urgent first. */
export function firingAlerts(scope: Scope): Alert[] {
  const firing = alertsIn(scope).filter(({ state }) => state === "firing");
  return firing.sort((a, b) => a.severity.localeCompare(b.severity) || b.started - a.started);
}

export function AlertStatus({ alert }: { alert: Alert }) {
  if (alert.state === "resolved") return <Status tone="good">Resolved</Status>;
  return <Status tone={alert.severity}>{format.words(alert.severity)}</Status>;
}

export function alertLink(alert: Alert): string {
  return linkTo("queries", {}, alert.shape_id ?? undefined);
}

export function AlertList({ alerts, most }: { alerts: Alert[]; most: number }) {
  if (alerts.length === 0) return null;
  return (
    <ul class="alerts panel" aria-label="Firing alerts">
      {alerts.slice(0, most).map((alert) => (
        <li key={alert.id}>
          <AlertStatus alert={alert} />
          <a href={alertLink(alert)}>{alert.summary}</a>
          <span class="muted">
            {live.servers.size > 1 && `${alert.server} · `}since {format.time(alert.started)}
          </span>
        </li>
      ))}
      {alerts.length > most && (
        <li>
          <a class="muted" href={linkTo("alerts")}>
            {format.plural(alerts.length - most, "more alert")}
          </a>
        </li>
      )}
    </ul>
  );
}
