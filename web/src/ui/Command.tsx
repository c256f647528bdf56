// A command to paste into a shell, with a button that copies it.

import { useEffect, useRef, useState } from "preact/hooks";
import { Icon } from "./Icon";

export function Command({ text }: { text: string }) {
  const code = useRef<HTMLElement>(null);
  const [outcome, setOutcome] = useState<"Copied" | "Selected">();
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(undefined), 2000);
    return () => clearTimeout(timer);
  }, [outcome]);

  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      // Over plain HTTP off loopback, a page has no clipboard, but may copy its selection.
      if (code.current) getSelection()?.selectAllChildren(code.current);
      setOutcome(document.execCommand("copy") ? "Copied" : "Selected");
    }
  };
  return (
    <div class="command">
      <code ref={code}>{text}</code>
      <button type="button" onClick={copy} aria-live="polite">
        <Icon name={outcome ? "check" : "copy"} />
        {outcome ?? "Copy"}
      </button>
    </div>
  );
}
