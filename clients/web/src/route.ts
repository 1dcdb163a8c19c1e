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

function readRoute(visit: number): Route {
  const [path = "", query] = location.hash.split("?");
  const [, page = "", id = ""] = path.split("/");
  return { page, id, query: new URLSearchParams(query), visit };
}

export const route = signal(readRoute(0));

addEventListener("hashchange", () => {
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
  history.replaceState(history.state, "", link);
}
