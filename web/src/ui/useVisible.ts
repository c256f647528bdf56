// Lets what is scrolled out of sight do no work.

import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

const watched = new WeakMap<Element, (visible: boolean) => void>();
const observer = new IntersectionObserver(
  (entries) => {
    for (const entry of entries) watched.get(entry.target)?.(entry.isIntersecting);
  },
  { rootMargin: "200px" },
);

export function useVisible(ref: RefObject<Element | null>): boolean {
  const [visible, setVisible] = useState(false);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    watched.set(element, setVisible);
    observer.observe(element);
    return () => observer.unobserve(element);
  }, [ref]);
  return visible;
}
