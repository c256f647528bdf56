// The choice to show replication and housekeeping traffic, which is hidden by default.

import { amend, route } from "../state/route";

export function showsInternal(): boolean {
  return route.parameters.internal === "true";
}

export function InternalSwitch() {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={showsInternal()}
        onChange={() => amend({ internal: showsInternal() ? null : true })}
      />
      Internal traffic
    </label>
  );
}
