import { type Encounter, Format, type Tournament } from "guandan/v1/tournament_pb";
import { Button } from "../ui/controls";
import { percent, words } from "../words";

interface Props {
  tournament: Tournament;
  encounters: Encounter[];
  chosen: number[];
  onChoose(entries: number[]): void;
}

/** An encounter or a bye. In a round that is not drawn yet, only the entries that are known to have reached it. */
interface Place {
  encounter?: Encounter;
  entries: (number | undefined)[];
}

function swissRounds(encounters: Encounter[]): Place[][] {
  const rounds: Place[][] = [];
  for (const encounter of encounters) {
    rounds[encounter.round - 1] ??= [];
    rounds[encounter.round - 1]?.push({ encounter, entries: encounter.entries });
  }
  return rounds;
}

/** Every round up to the final, each in the order that the contract gives for `FORMAT_KNOCKOUT`. */
function bracket(size: number, encounters: Encounter[]): Place[][] {
  let seeds = [0];
  while (seeds.length < size) seeds = seeds.flatMap((seed, _, { length }) => [seed, 2 * length - 1 - seed]);
  const lastDrawn = encounters.at(-1)?.round ?? 0;
  const rounds: Place[][] = [];
  for (let round = 1, span = 2; span <= seeds.length; round++, span *= 2) {
    const places = Array.from({ length: seeds.length / span }, (_, index): Place => {
      const feeders = [0, 1].map((side) => rounds.at(-1)?.[2 * index + side]?.encounter?.winner);
      return { entries: round > lastDrawn ? feeders : [undefined, undefined] };
    });
    for (const encounter of encounters.filter((each) => each.round === round)) {
      const entries = [...encounter.entries].sort((a, b) => seeds.indexOf(a) - seeds.indexOf(b));
      places[Math.floor(seeds.indexOf(entries[0] ?? 0) / span)] = { encounter, entries };
    }
    rounds.push(places);
  }
  return rounds;
}

/** The rounds of a Swiss or a knockout, side by side. */
export function Rounds({ tournament, encounters, chosen, onChoose }: Props) {
  const t = words();
  const isKnockout = tournament.settings?.format === Format.KNOCKOUT;
  const rounds = isKnockout ? bracket(tournament.entries.length, encounters) : swissRounds(encounters);
  const title = isKnockout ? t.bracket : t.rounds;
  const titleOf = (index: number) => (isKnockout && t.lastRounds[rounds.length - 1 - index]) || t.round(index + 1);

  function side({ encounter }: Place, entry: number | undefined) {
    const score = encounter?.pairs ? encounter.scores[encounter.entries.indexOf(entry ?? -1)] : undefined;
    const hasWon = entry !== undefined && encounter?.winner === entry;
    return (
      <span class="side" data-won={encounter?.winner === undefined ? undefined : hasWon}>
        <span class="entry">{entry === undefined ? "–" : tournament.entries[entry]?.name}</span>{" "}
        {encounter?.entries.length === 1 && <span class="badge">{t.bye}</span>}
        {score !== undefined && <span>{percent(score)}</span>}
      </span>
    );
  }

  function card(place: Place) {
    const sides = place.entries.map((entry) => side(place, entry));
    const entries = place.encounter?.entries;
    if (entries?.length !== 2) return <div class="meeting">{sides}</div>;
    return (
      <Button
        class="meeting"
        aria-pressed={entries.every((entry) => chosen.includes(entry))}
        onClick={() => onChoose(entries)}
      >
        {sides}
      </Button>
    );
  }

  return (
    <section class="panel" aria-label={title}>
      <h2>{title}</h2>
      <p class="muted">
        {t.roundsHelp} {isKnockout && t.tiesHelp}
      </p>
      <div class={isKnockout ? "rounds bracket" : "rounds"} data-scroll="rounds">
        {rounds.map((places, round) => (
          <section key={titleOf(round)} aria-label={titleOf(round)}>
            <h3>{titleOf(round)}</h3>
            <ol>
              {places.map((place, index) => (
                // biome-ignore lint/suspicious/noArrayIndexKey: a place keeps its position in its round.
                <li key={index}>{card(place)}</li>
              ))}
            </ol>
          </section>
        ))}
      </div>
    </section>
  );
}
