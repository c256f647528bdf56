// A server's health in words, with what to do about it.

import type { Feature, Health, ServerState, ServerView } from "../api/types";
import * as format from "../format";
import { isFresh, live } from "../state/live";
import { linkTo } from "../state/route";
import { only } from "../state/scope";
import { Notice, Status } from "../ui/blocks";
import { Command } from "../ui/Command";
import type { Tone } from "../ui/Icon";

const HEALTH: Record<Health, { tone: Tone; state: string; next: string }> = {
  up: { tone: "good", state: "is up", next: "" },
  connecting: {
    tone: "quiet",
    state: "has not answered yet",
    next: "Its figures appear with its first answer.",
  },
  locked: {
    tone: "warning",
    state: "is locked",
    next: "It answers, but its status waits behind a lock. Look for a long operation or an fsyncLock.",
  },
  denied: {
    tone: "critical",
    state: "refuses leafwatch's login or role",
    next: "Check the user, the password and authSource in the URI. The user needs the clusterMonitor role.",
  },
  down: {
    tone: "critical",
    state: "is down",
    next: "Check that the process runs, and the network to it. leafwatch keeps trying.",
  },
  unreachable: {
    tone: "warning",
    state: "cannot be reached from here",
    next: "Another server advertises this name. Make it resolve from leafwatch's machine, or give a URI that reaches it.",
  },
};

export function HealthStatus({ server }: { server: ServerView }) {
  const isStale =
    live.link !== "open" || (server.health === "up" && server.sampled !== null && !isFresh(server.sampled));
  if (isStale) return <Status tone="quiet">Stale</Status>;
  return <Status tone={HEALTH[server.health].tone}>{format.words(server.health)}</Status>;
}

export function HealthNotice({ server }: { server: ServerState }) {
  if (server.health === "up") return null;
  const { tone, state, next } = HEALTH[server.health];
  return (
    <Notice tone={tone} title={`${server.name} ${state}`}>
      <span class="muted"> since {format.time(server.since)}</span>
      {server.problem && <p>{server.problem.reason}</p>}
      <p>{next}</p>
      {server.problem?.fix && <Command text={server.problem.fix} />}
    </Notice>
  );
}

/** With no `features`, every one that is off. */
export function FeaturesOff({ server, features }: { server: ServerState; features?: Feature[] }) {
  const off = server.features_off.filter(({ feature }) => features?.includes(feature) ?? true);
  return (
    <>
      {off.map(({ feature, title, reason, fix }) => (
        <Notice key={feature} tone="info" title={`Off on ${server.name}: ${title}`}>
          <p>{reason}</p>
          {fix && <Command text={fix} />}
        </Notice>
      ))}
    </>
  );
}

export function ServerLink({ name }: { name: string }) {
  return <a href={linkTo("server", only(name))}>{name}</a>;
}

export function roleOf(server: ServerView): string | null {
  const own = server.replication?.members.find((member) => member.is_self);
  const role = server.role === "other" ? (own?.state_name.toLowerCase() ?? server.role) : server.role;
  return role && (server.up ? format.words(role) : `Was ${role}`);
}
