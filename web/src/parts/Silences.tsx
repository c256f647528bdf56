// Silences: the form that makes one, and the table of those in force.

import type { Silence, SilenceRequest } from "../api/types";
import { live, now, ticks } from "../state/live";
import { linkTo } from "../state/route";
import { useTopic } from "../state/topic";
import { clipped, moment, Table } from "../ui/Table";
import { useSend } from "./useSend";

export type Target = [title: string, covers: Omit<SilenceRequest, "duration" | "comment">];

const DURATIONS = { "30m": "30 minutes", "2h": "2 hours", "8h": "8 hours", "1d": "a day", "7d": "a week" };

function activeSilences(): Silence[] {
  return live.silences.filter(({ until }) => until > now());
}

export function SilenceForm({ targets }: { targets: Target[] }) {
  const { send, busy, failure } = useSend();
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const fields = new FormData(event.currentTarget as HTMLFormElement);
    const text = (name: string) => String(fields.get(name));
    const body: SilenceRequest = {
      ...targets.find(([title]) => title === text("target"))?.[1],
      duration: text("duration"),
      comment: text("comment") || undefined,
    };
    send("POST", "silences", body);
  };
  return (
    <form class="inline" onSubmit={submit}>
      <select name="target" aria-label="What to silence">
        {targets.map(([title]) => (
          <option key={title}>{title}</option>
        ))}
      </select>
      <select name="duration" aria-label="For how long">
        {Object.entries(DURATIONS).map(([value, title]) => (
          <option key={value} value={value}>
            for {title}
          </option>
        ))}
      </select>
      <input name="comment" aria-label="Comment" placeholder="Comment" maxLength={200} />
      <button type="submit" disabled={busy}>
        Silence
      </button>
      {failure}
    </form>
  );
}

function Covers({ silence: { alert_id, shape_id, server } }: { silence: Silence }) {
  if (alert_id)
    return (
      <a href={`#/alerts/${encodeURIComponent(alert_id)}`}>
        {live.alerts.get(alert_id)?.headline ?? `Alert ${alert_id}`}
      </a>
    );
  if (!shape_id) return <>Every alert on {server}</>;
  return (
    <a href={linkTo("queries", {}, shape_id)}>
      Shape {shape_id} on {server ?? "every server"}
    </a>
  );
}

export function SilenceTable({ fits }: { fits?: (silence: Silence) => boolean }) {
  useTopic(ticks);
  const { send, busy, failure } = useSend();
  const rows = activeSilences().filter((silence) => fits?.(silence) ?? true);
  if (rows.length === 0) return null;
  return (
    <>
      {failure}
      <Table<Silence>
        name="Silences"
        rows={rows}
        rowKey={(row) => row.id}
        empty=""
        sort="Until"
        columns={[
          {
            title: "Covers",
            kind: "main",
            value: (row) => [row.alert_id, row.shape_id, row.server].filter(Boolean).join(" "),
            cell: (row) => (
              <span class="wrapped">
                <Covers silence={row} />
              </span>
            ),
          },
          clipped("Comment", (row) => row.comment, "extra"),
          moment("Until", (row) => row.until),
          {
            title: "End",
            kind: "figure",
            value: (row) => row.id,
            cell: (row) => (
              <button type="button" disabled={busy} onClick={() => send("DELETE", `silences/${row.id}`)}>
                End now
              </button>
            ),
          },
        ]}
      />
    </>
  );
}
