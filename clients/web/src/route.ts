/** The route is in the URL's fragment, which browsers never send to a server, so a link can safely carry a token. */
import { signal } from "@preact/signals";
import { restoreScroll } from "./ui/history";

export interface Route {
  page: string;
  id: string;
  query: URLSearchParams;
  /** Differs for every navigation, so that each one starts its page afresh. */
  visit: number;
}

/** A link copied out of a sentence brings along what followed it, such as "。" or ")". */
function readRoute(visit: number): Route {
  const [path = "", search] = location.hash.split("?");
  const [, page = "", id = ""] = path.split("/").map((part) => part.match(/^[\w-]*/)?.[0]);
  const entries = [...new URLSearchParams(search)];
  const last = entries.at(-1);
  if (last) last[1] = withoutTrailingText(last[1]);
  return { page, id, query: new URLSearchParams(entries), visit };
}

/** A token that the server made has a known shape. Any other value ends at a space or before its last punctuation. */
function withoutTrailingText(value: string): string {
  return value.match(/^gd_[a-z]+_[\w-]{43}/)?.[0] ?? value.replace(/[^!-~].*/s, "").replace(/[.,;:!'")\]}>*]+$/, "");
}

export const route = signal(readRoute(0));
let knownHash = location.hash;

addEventListener("hashchange", () => {
  knownHash = location.hash;
  route.value = readRoute(route.value.visit + 1);
  restoreScroll();
});

type Page = "table" | "replay" | "tournament" | "ladder";

export function linkTo(page: Page, id: string, query: Record<string, string> = {}) {
  const search = new URLSearchParams(query).toString();
  return `#/${page}/${id}${search && `?${search}`}`;
}

/** Changes the address bar without navigating. */
export function showAddress(link: string) {
  // The address changes a moment before the browser reports a navigation, which would be lost if it were overwritten.
  if (location.hash !== knownHash) return;
  history.replaceState(history.state, "", link);
  knownHash = location.hash;
}
