import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { words } from "../words";
import { Button } from "./controls";
import { useKeptSignal } from "./history";
import { ReadingStatus, usePolled } from "./requests";

interface Props<T> {
  /** Says which list this is. When it changes, the list starts from its first page. */
  list: string;
  /** When it changes, the page that is shown is read again at once. */
  revision?: string;
  read(pageToken: string, signal: AbortSignal): Promise<T>;
  delayMs?(page: T): number | undefined;
  children(page: T): ComponentChildren;
}

/**
 * A list that the server gives in pages. The buttons come before the rows, and the list never gets shorter when it is
 * turned, so that they stay under the pointer.
 */
export function Pages<T extends { nextPageToken: string }>({ list, revision, read, delayMs, children }: Props<T>) {
  const t = words();
  const start = { list, pageTokens: [] as string[], minHeight: 0 };
  const turned = useKeptSignal("pages", start);
  const { pageTokens, minHeight } = turned.value.list === list ? turned.value : start;
  const pageToken = pageTokens.at(-1) ?? "";
  const key = `${list} ${pageToken}`;
  const { value, error } = usePolled(`${key} ${revision}`, (signal) => read(pageToken, signal), delayMs);

  // The last page that was read stays until the next has come.
  const last = useRef<{ key: string; page: T }>();
  if (value || error !== undefined) last.current = value && { key, page: value };
  const page = last.current?.page;
  const isStale = Boolean(page) && last.current?.key !== key;
  const next = page?.nextPageToken;

  const rows = useRef<HTMLDivElement>(null);
  function turnTo(pageTokens: string[]) {
    turned.value = { list, pageTokens, minHeight: rows.current?.offsetHeight ?? 0 };
  }

  return (
    <>
      {(pageToken || next) && (
        <nav class="pager" aria-label={t.pages}>
          <Button disabled={!pageToken} onClick={() => turnTo(pageTokens.slice(0, -1))}>
            {t.previousPage}
          </Button>
          <span class="muted">{t.pageNumber(pageTokens.length + 1)}</span>
          <Button disabled={!next} onClick={() => next && !isStale && turnTo([...pageTokens, next])}>
            {t.nextPage}
          </Button>
        </nav>
      )}
      <div ref={rows} class="page-rows" style={{ minHeight }} inert={isStale}>
        <ReadingStatus of={{ value: page, error }} />
        {page && children(page)}
      </div>
    </>
  );
}
