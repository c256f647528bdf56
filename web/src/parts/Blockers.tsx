// Who waits for whom, from the root down.

import type { Blockage, RunningOperation, Waiters } from "../api/types";
import * as format from "../format";
import { live } from "../state/live";
import { Panel, Status, Tag } from "../ui/blocks";
import { Command } from "../ui/Command";

const WAITS: Record<RunningOperation["state"], string> = {
  running: "Running",
  idle: "Idle",
  lock: "Waits for a lock",
  ticket: "Waits for a ticket",
  write_concern: "Waits for write concern",
  flow_control: "Held by flow control",
};

export function StateTag({
  operation: { state, state_is_likely, wanted_lock },
}: {
  operation: RunningOperation;
}) {
  const tone = state === "running" ? "good" : state === "idle" ? "quiet" : "warning";
  const words = wanted_lock ? `Waits for ${wanted_lock.scope} lock, ${wanted_lock.mode}` : WAITS[state];
  return (
    <Tag tone={tone}>
      {words}
      {state_is_likely && " (likely)"}
    </Tag>
  );
}

export function Blockers({
  server,
  blockage,
  at,
}: {
  server: string;
  blockage: Blockage;
  at: number | undefined;
}) {
  const { root, victims, headline, remedy } = blockage;
  const rivals = root?.rivals ?? [];
  const role = !root?.likely ? "Root" : rivals.length > 0 ? "Possible root" : "Likely root";
  const title = <Status tone="critical">{format.sentence(headline)}</Status>;
  return (
    <Panel
      title={title}
      note={`${server} · ${format.plural(blockage.waiting, "operation")} waiting${at === undefined ? "" : ` at ${format.time(at)}`}`}
    >
      <div class="body">
        <ul class="tree" aria-label="Who waits for whom">
          <li>
            <div class="node">
              <Tag tone={root ? "critical" : "quiet"}>{role}</Tag>
              <b>{format.sentence(root?.text ?? blockage.explanation.at(-1) ?? "unknown")}</b>
              {root?.operation.client && <span class="muted">{root.operation.client}</span>}
            </div>
            {rivals.map((rival, index) => (
              <div class="node" key={index}>
                <Tag tone="critical">{role}</Tag>
                <b>{format.sentence(rival)}</b>
              </div>
            ))}
            <Branches groups={victims} />
          </li>
        </ul>
        {remedy && !live.recording && (
          <div class="part">
            <h3>
              {remedy.waiter ? `To end ${remedy.waiter}, behind which the others queue` : "To end the root"}{" "}
              <span class="muted">on {server}. leafwatch never runs this</span>
            </h3>
            <Command text={remedy.command} />
          </div>
        )}
      </div>
    </Panel>
  );
}

function Branches({ groups }: { groups: Waiters[] }) {
  if (groups.length === 0) return null;
  return (
    <ul>
      {groups.map(({ text, longest, waiters }) => (
        <li key={longest.id}>
          <div class="node">
            <span>{text}</span>
            <StateTag operation={longest} />
            <span class="muted">
              {format.dotted([
                longest.namespace,
                longest.waiting_ms !== null && `for ${format.millis(longest.waiting_ms)}`,
              ])}
            </span>
          </div>
          <Branches groups={waiters} />
        </li>
      ))}
    </ul>
  );
}
