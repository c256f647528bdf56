// The moment picked on a chart: what was running then, and what was slow.

import { useLayoutEffect, useRef } from "preact/hooks";
import * as format from "../format";
import { live } from "../state/live";
import { between, chosenPeriod, MINUTE, type Period, SECOND } from "../state/period";
import { amend, go, numberParameter } from "../state/route";
import type { Scope } from "../state/scope";
import { IconButton } from "../ui/Icon";
import { AlertsOf } from "./AlertList";
import { Coverage } from "./Coverage";
import { RunningOperations } from "./RunningOperations";
import { SlowOperations } from "./SlowOperations";

/** A click is only as exact as a few pixels of the chart. */
const CLICK_PART = 1 / 150;

export function SlowAround({ scope, at, period }: { scope: Scope; at: number; period: Period }) {
  const reach = SECOND * Math.max(5, Math.round((period.span * CLICK_PART) / SECOND));
  return (
    <SlowOperations
      title={`Slow within ${format.seconds(reach / SECOND)} of ${format.time(at)}`}
      scope={scope}
      period={{ span: 2 * reach, end: at + reach }}
      internal={false}
      sort="-Took"
    />
  );
}

export function MomentSteps({ at }: { at: number }) {
  return (
    <div class="joined">
      <IconButton
        icon="left"
        label="One sample earlier"
        onClick={() => amend({ at: at - live.intervalMs })}
      />
      <IconButton icon="right" label="One sample later" onClick={() => amend({ at: at + live.intervalMs })} />
    </div>
  );
}

/** A drawer under the view, so that the chart that was clicked stays visible. */
export function Moment({ scope }: { scope: Scope }) {
  const at = numberParameter("at");
  return at === undefined ? null : <Drawer scope={scope} at={at} />;
}

function Drawer({ scope, at }: { scope: Scope; at: number }) {
  const period = chosenPeriod();
  const drawer = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    const closeOnEscape = (event: KeyboardEvent) => event.key === "Escape" && go({ at: null });
    drawer.current?.focus({ preventScroll: true });
    addEventListener("keydown", closeOnEscape);
    return () => {
      removeEventListener("keydown", closeOnEscape);
      opener?.focus({ preventScroll: true });
    };
  }, []);
  return (
    <section class="drawer" ref={drawer} tabIndex={-1} aria-label="The picked moment">
      <header class="inline">
        <h2>
          At {format.time(at)} <span class="muted">{format.zone(at)}</span>
        </h2>
        <MomentSteps at={at} />
        {period.span > 5 * MINUTE && (
          <button type="button" onClick={() => go(between(at - period.span / 20, at + period.span / 20))}>
            Zoom in here
          </button>
        )}
        <div class="tools">
          <IconButton icon="close" label="Close the moment" onClick={() => go({ at: null })} />
        </div>
      </header>
      <div class="stack">
        <AlertsOf scope={scope} period={{ span: 0, end: at }} label="Alerts at this moment" />
        <RunningOperations scope={scope} at={at} internal={false} />
        <SlowAround scope={scope} at={at} period={period} />
        <Coverage scope={scope} brief />
      </div>
    </section>
  );
}
