// For a view of one server: finds the one that says most about the scope in the period.

import type { ComponentType } from "preact";
import { useServers } from "../api/servers";
import type { KnownServer } from "../state/live";
import { chosenPeriod } from "../state/period";
import { chosenScope, leadServer } from "../state/scope";
import { Loaded } from "../ui/blocks";

export function LeadServer({ view: View }: { view: ComponentType<{ server: KnownServer }> }) {
  return (
    <Loaded answer={useServers(chosenScope(), chosenPeriod())}>
      {(servers) => {
        const server = leadServer(servers);
        return server && <View server={server} />;
      }}
    </Loaded>
  );
}
