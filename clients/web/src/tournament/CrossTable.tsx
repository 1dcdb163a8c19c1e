import type { Encounter, Standings } from "guandan/v1/tournament_pb";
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

export function CrossTable({ standings: { rows, encounters }, chosen, onChoose }: Props) {
  const t = words();
  const totals = totalsOf(encounters);

  function cell(entries: number[]) {
    const total = totals.get(String(entries));
    if (!total?.pairs) return <span class="muted">·</span>;
    const score = total.share / total.pairs;
    return (
      <Button
        style={{ "--score": percent(score) }}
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
      <div class="scrolls">
        <table class="cross-table" aria-label={t.crossTable}>
          <thead>
            <tr>
              <td />
              {rows.map(({ entry, name }) => (
                <th key={entry} class="name" title={name}>
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map(({ entry, name }) => (
              <tr key={entry}>
                <th scope="row" class="entry name" title={name}>
                  {name}
                </th>
                {rows.map((opponent) => (
                  <td key={opponent.entry}>{cell([entry, opponent.entry])}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}
