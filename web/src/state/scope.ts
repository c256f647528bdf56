// The servers in view: all, a cluster, a replica set or one server.

import type { ServerState, ServerView } from "../api/types";
import { live } from "./live";
import { route } from "./route";

export type Scope = {
  server: string | undefined;
  set: string | undefined;
  cluster: string | undefined;
};

export const EVERYTHING: Scope = { server: undefined, set: undefined, cluster: undefined };

/** Servers that belong together: a replica set, a cluster's routers, or all that stand alone. */
export interface Group {
  title: string;
  scope: Scope;
  servers: ServerView[];
}

const ROLE_ORDER = ["primary", "standalone", "secondary", "router", "other", "arbiter", null];
const byName = new Intl.Collator("en", { numeric: true }).compare;

export function chosenScope(): Scope {
  const { server, set, cluster } = route.parameters;
  return { server, set, cluster };
}

export function only(server: string): Scope {
  return { ...EVERYTHING, server };
}

export function includes(scope: Scope, server: ServerState | undefined): boolean {
  const fits = (wanted: string | undefined, own: string | null | undefined) => !wanted || wanted === own;
  return (
    fits(scope.server, server?.name) && fits(scope.set, server?.set) && fits(scope.cluster, server?.cluster)
  );
}

/** By name, so that it also holds for a chosen server that is no longer watched. */
export function includesName(scope: Scope, name: string): boolean {
  return scope.server === name || includes(scope, live.servers.get(name));
}

export function serversIn(scope: Scope): ServerView[] {
  return [...live.servers.values()].filter((server) => includes(scope, server));
}

/** For a view of one server: the one that says most about the scope. */
export function leadServer(scope: Scope): ServerView | undefined {
  const rank = (server: ServerView) =>
    (server.up ? 0 : 100) + (server.cluster_role === "config" ? 10 : 0) + ROLE_ORDER.indexOf(server.role);
  return serversIn(scope).sort((a, b) => rank(a) - rank(b) || byName(a.name, b.name))[0];
}

export function groups(servers: ServerView[]): Group[] {
  const found = new Map<string, Group>();
  for (const server of servers.toSorted((a, b) => byName(a.name, b.name))) {
    const { set, cluster } = server;
    // Clusters first, each with its routers on top; then sets; then the rest.
    const key = cluster ? `0 ${cluster} ${set ?? ""}` : set ? `1 ${set}` : "2";
    const group = found.get(key) ?? {
      title: set ?? (cluster ? "Routers" : "Other servers"),
      scope: { ...EVERYTHING, set: set ?? undefined, cluster: cluster ?? undefined },
      servers: [],
    };
    group.servers.push(server);
    found.set(key, group);
  }
  return [...found].sort(([a], [b]) => byName(a, b)).map(([, group]) => group);
}

export function describe({ server, set, cluster }: Scope): string {
  if (server) return server;
  if (set) return `Every member of ${set}`;
  if (cluster) return `Every server of cluster ${cluster}`;
  return live.servers.size === 1 ? [...live.servers.keys()].join() : `All ${live.servers.size} servers`;
}
