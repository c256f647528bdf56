// Every alert that is firing or has lately resolved.

import type { Alert } from "../api/types";
import { AlertStatus, alertLink, alertsIn, firingAlerts } from "../parts/AlertList";
import { chosenScope } from "../state/scope";
import { Heading, Panel } from "../ui/blocks";
import { type Column, moment, Table } from "../ui/Table";

const COLUMNS: Column<Alert>[] = [
  { title: "Severity", value: (row) => row.severity, cell: (row) => <AlertStatus alert={row} /> },
  {
    title: "Alert",
    kind: "main",
    value: (row) => row.summary,
    cell: (row) => (
      <a class="wrapped" href={alertLink(row)}>
        {row.summary}
      </a>
    ),
  },
  { title: "Server", kind: "extra", value: (row) => row.server },
  moment("Started", (row) => row.started, "extra"),
];

export function Alerts() {
  const resolved = alertsIn(chosenScope()).filter(({ state }) => state === "resolved");
  return (
    <>
      <Heading title="Alerts" />
      <Panel title="Firing">
        <Table<Alert>
          name="Firing alerts"
          columns={COLUMNS}
          rows={firingAlerts(chosenScope())}
          rowKey={(row) => row.id}
          empty="Nothing is firing."
        />
      </Panel>
      <Panel title="Resolved">
        <Table<Alert>
          name="Resolved alerts"
          columns={[...COLUMNS, moment("Resolved", (row) => row.resolved, "extra")]}
          rows={resolved}
          sort="-Resolved"
          empty="Nothing has resolved lately."
        />
      </Panel>
    </>
  );
}
