import { Button, TextField } from "../ui/controls";
import { useKeptSignal } from "../ui/history";
import { words } from "../words";

const ROWS_AT_FIRST = 50;
/** A shorter list is quicker to read than to search. */
const ROWS_WORTH_SEARCHING = 12;

function folded(name: string): string {
  return name.normalize("NFKC").toLowerCase().trim();
}

/** Cuts a long list down to its start, or to the names that are searched for. A row that `isPinned` is never cut off. */
export function useNameSearch<T>(all: T[], nameOf: (row: T) => string, isPinned = (_: T) => false) {
  const t = words();
  const search = useKeptSignal("search", "");
  const showsAll = useKeptSignal("showsAllNames", false);
  const found = all.filter((row) => folded(nameOf(row)).includes(folded(search.value)));
  const rows = found.filter((row, index) => showsAll.value || index < ROWS_AT_FIRST || isPinned(row));
  function showAll() {
    showsAll.value = true;
  }
  return {
    rows,
    field: (all.length > ROWS_WORTH_SEARCHING || search.value) && (
      <TextField type="search" label={t.ladder.findName} value={search} />
    ),
    footer:
      found.length === 0 ? (
        <p class="muted">{search.value ? t.ladder.noSuchName : t.nothingYet}</p>
      ) : (
        rows.length < found.length && <Button onClick={showAll}>{t.ladder.showAll(found.length)}</Button>
      ),
  };
}
