import type { Encounter, Standing, Standings } from "guandan/v1/tournament_pb";
import { Button } from "../ui/controls";
import { percent, words } from "../words";

interface Props {
  standings: Standings;
  chosen: number[];
  onChoose(entries: number[]): void;
}

/** Each entry's summed score and pairs against each opponent, keyed "entry,opponent". They may meet twice. */
function totalsOf(encounters: Encounter[]) {
  const totals = new Map<string, { share: number; pairs: number }>();
  for (const { entries, scores, pairs } of encounters) {
    entries.forEach((entry, side) => {
      const key = String([entry, entries[1 - side]]);
      const before = totals.get(key) ?? { share: 0, pairs: 0 };
      totals.set(key, { share: before.share + (scores[side] ?? 0) * pairs, pairs: before.pairs + pairs });
    });
  }
  return totals;
}

/** With more columns than this, each is headed only by the number of its row. */
const MOST_NAMED_COLUMNS = 8;

export function CrossTable({ standings: { rows, encounters }, chosen, onChoose }: Props) {
  const t = words();
  const totals = totalsOf(encounters);

  function cell(row: Standing, opponent: Standing) {
    const entries = [row.entry, opponent.entry];
    const total = totals.get(String(entries));
    if (!total?.pairs) return <span class="muted">·</span>;
    const score = total.share / total.pairs;
    return (
      <Button
        style={{ "--score": percent(score) }}
        title={`${row.name} – ${opponent.name}`}
        aria-pressed={String(chosen) === String(entries)}
        onClick={() => onChoose(entries)}
      >
        {percent(score)}
      </Button>
    );
  }

  return (
    <section class="panel">
      <h2>{t.crossTable}</h2>
      <p class="muted">{t.crossTableHelp}</p>
      <div class="cross-table" data-scroll="cross-table">
        <table aria-label={t.crossTable}>
          <thead>
            <tr>
              <td />
              {rows.map(({ entry, name }, index) => (
                <th key={entry} title={name}>
                  {index + 1} {rows.length <= MOST_NAMED_COLUMNS && <span class="name">{name}</span>}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((row, index) => (
              <tr key={row.entry}>
                <th scope="row">
                  <div>
                    <span class="muted">{index + 1}</span> <span class="entry">{row.name}</span>
                  </div>
                </th>
                {rows.map((opponent) => (
                  <td key={opponent.entry}>{cell(row, opponent)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}
