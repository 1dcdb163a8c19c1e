/** What a page keeps in its entry of the browser's history, so that Back and a reload show it as it was left. */
import { type Signal, useSignal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";

const SCROLL_SAVED_AFTER_MS = 200;
const VISITOR_INPUT = ["wheel", "pointerdown", "keydown"];

function keep(name: string, value: unknown) {
  try {
    history.replaceState({ ...history.state, [name]: value }, "");
  } catch {
    // Browsers refuse very frequent changes, and a lost one only makes Back less exact.
  }
}

/** Like `useSignal`. `name` must be unique on the page. */
export function useKeptSignal<T>(name: string, initial: T): Signal<T> {
  const kept = useSignal<T>(history.state?.[name] ?? initial);
  useLayoutEffect(() => {
    let last = kept.peek();
    return kept.subscribe((value) => {
      if (value !== last) keep(name, value);
      last = value;
    });
  }, [name, kept]);
  return kept;
}

/** The page, and each part that has a `data-scroll` name. */
function scrollers(): [string, Element][] {
  const parts = [...document.querySelectorAll<HTMLElement>("[data-scroll]")];
  return [
    ["page", document.documentElement],
    ...parts.map((part): [string, Element] => [`${part.dataset.scroll}`, part]),
  ];
}

let stopRestoring: (() => void) | undefined;
let timer: number | undefined;

function saveScroll() {
  clearTimeout(timer);
  if (stopRestoring) return;
  keep("scroll", Object.fromEntries(scrollers().map(([name, part]) => [name, [part.scrollLeft, part.scrollTop]])));
}

/** Scrolls to where this page was left, or to its top. A page grows as it loads, so this repeats until it has loaded. */
export function restoreScroll() {
  clearTimeout(timer);
  stopRestoring?.();
  scrollTo(0, 0);
  const saved: Record<string, [number, number]> | undefined = history.state?.scroll;
  if (!saved) return;
  const growth = new ResizeObserver(() => {
    for (const [name, part] of scrollers()) part.scrollTo(...(saved[name] ?? [0, 0]));
    const isThere = Math.abs(scrollY - (saved.page?.[1] ?? 0)) <= 1;
    if (isThere && !document.querySelector(".loading")) stopRestoring?.();
  });
  growth.observe(document.body);
  stopRestoring = () => {
    growth.disconnect();
    stopRestoring = undefined;
  };
}

history.scrollRestoration = "manual";
for (const type of VISITOR_INPUT) addEventListener(type, () => stopRestoring?.(), { capture: true, passive: true });
// A link may be followed before the delay has passed.
addEventListener("click", ({ target }) => (target as Element).closest("a") && saveScroll(), true);
addEventListener("pagehide", saveScroll);
addEventListener(
  "scroll",
  () => {
    clearTimeout(timer);
    timer = setTimeout(saveScroll, SCROLL_SAVED_AFTER_MS);
  },
  true,
);
restoreScroll();
