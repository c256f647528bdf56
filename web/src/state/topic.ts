// Tells components that shared state has changed, no more often than a person can read it.

import { useLayoutEffect, useState } from "preact/hooks";

export class Topic {
  private readonly listeners = new Set<(version: number) => void>();
  private version = 0;
  private resting = false;
  private overdue = false;

  constructor(private readonly restMs = 0) {}

  /** The first change is told at once. Those that follow within the rest are told together at its end. */
  changed(): void {
    this.overdue = this.resting;
    if (this.resting) return;
    this.version += 1;
    for (const listener of this.listeners) listener(this.version);
    if (this.restMs === 0) return;
    this.resting = true;
    setTimeout(() => {
      this.resting = false;
      if (this.overdue) this.changed();
    }, this.restMs);
  }

  listen(listener: (version: number) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

/** Renders the component again whenever the topic changes. */
export function useTopic(topic: Topic, active = true): void {
  const [, setVersion] = useState(0);
  useLayoutEffect(() => (active ? topic.listen(setVersion) : undefined), [topic, active]);
}
