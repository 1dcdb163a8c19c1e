import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { toastFailure } from "./overlays";

/**
 * Page-wide shortcuts, by lower-case `KeyboardEvent.key`. They are off in dialogs and fields, and leave Enter and
 * Space to a focused button or link.
 */
export function useKeys(shortcuts: Record<string, (() => unknown) | undefined>) {
  useLayoutEffect(() => {
    async function onKeyDown(event: KeyboardEvent) {
      const shortcut = shortcuts[event.key.toLowerCase()];
      if (!shortcut || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
      const target = event.target as Element;
      if (target.matches("input, select")) return;
      if (["Enter", " "].includes(event.key) && target.matches("a, button:not(.held)")) return;
      event.preventDefault();
      try {
        await shortcut();
      } catch (error) {
        toastFailure(error);
      }
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  });
}

/** Renders the component again every `intervalMs` while the tab is visible, and returns how often it has. */
export function useTicks(intervalMs: number | undefined): number {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    if (intervalMs === undefined) return;
    const timer = setInterval(() => document.hidden || setTicks((count) => count + 1), intervalMs);
    return () => clearInterval(timer);
  }, [intervalMs]);
  return ticks;
}
