import { EncounterKind, EncounterState, type LadderEncounter, type LadderPair } from "guandan/v1/ladder_pb";
import { ladders, withToken } from "../api/calls";
import { linkTo } from "../route";
import { ReplayLinks } from "../tournament/PairList";
import { ConfirmButton } from "../ui/confirmation";
import { useKeptSignal } from "../ui/history";
import { Pages } from "../ui/Pages";
import { QUICK_POLL_MS, ReadingStatus, usePolled } from "../ui/requests";
import { localTime, percent, signed, words } from "../words";
import type { Session } from "./session";

const ENCOUNTERS_ON_A_PAGE = 10;
const WORST_LOSSES = 5;

interface Props {
  session: Session;
  /** Lists only this entrant's encounters, and from its side. */
  entrant?: number;
  version?: number;
  /** Lists only the encounter with this number. */
  number?: number;
}

export function Encounters({ session, ...filter }: Props) {
  const t = words();
  return (
    <Pages
      list={JSON.stringify(filter)}
      read={(pageToken, signal) =>
        ladders.listEncounters(
          { ladderId: session.ladderId, ...filter, pageToken, pageSize: ENCOUNTERS_ON_A_PAGE },
          withToken(session.viewerToken, signal),
        )
      }
      delayMs={({ encounters }) =>
        encounters.some(isPracticeInHand) && session.ladder.runners ? QUICK_POLL_MS : undefined
      }
    >
      {({ encounters }) => (
        <>
          {encounters.length === 0 && <p class="muted">{t.nothingYet}</p>}
          <ol class="lines encounters">
            {encounters.map((encounter) => (
              <Encounter
                key={encounter.number}
                session={session}
                encounter={encounter}
                order={sidesFrom(filter, encounter)}
              />
            ))}
          </ol>
        </>
      )}
    </Pages>
  );
}

function isPracticeInHand({ kind, state }: LadderEncounter): boolean {
  return kind === EncounterKind.PRACTICE && (state === EncounterState.QUEUED || state === EncounterState.PLAYING);
}

type SideOrder = [number, number];

/** The indexes of the two sides, with the side whose page this is first. */
function sidesFrom({ entrant, version }: Omit<Props, "session">, { sides }: LadderEncounter): SideOrder {
  return sides.findIndex((side) => side.entrant === entrant && (!version || side.version === version)) === 1
    ? [1, 0]
    : [0, 1];
}

/** The encounters that an entrant lost by most, each with the replays of its worst pair. */
export function WorstLosses({ session: { ladderId, viewerToken }, entrant, version }: Props) {
  const t = words();
  const polled = usePolled(`${entrant} ${version}`, (signal) =>
    ladders.listEncounters(
      { ladderId, entrant, version, worstFirst: true, pageSize: WORST_LOSSES },
      withToken(viewerToken, signal),
    ),
  );
  const losses = polled.value?.encounters.flatMap((encounter) => {
    const order = sidesFrom({ entrant, version }, encounter);
    const [own] = order;
    const isWorse = (a: LadderPair, b: LadderPair) =>
      (a.scores[own] ?? 0) - (b.scores[own] ?? 0) || (a.netLevels[own] ?? 0) - (b.netLevels[own] ?? 0);
    const [worst] = encounter.pairs.filter(({ isVoid }) => !isVoid).sort(isWorse);
    return worst && (encounter.sides[own]?.score ?? 1) < 0.5 ? [{ encounter, order, worst }] : [];
  });
  return (
    <section class="panel" aria-label={t.entrant.worstLosses}>
      <h2>{t.entrant.worstLosses}</h2>
      <ReadingStatus of={polled} />
      {losses && <p class="muted">{losses.length ? t.entrant.worstLossesHelp : t.entrant.noLosses}</p>}
      <ol class="lines">
        {losses?.map(({ encounter, order, worst }) => (
          <li key={encounter.number} class="row">
            <span class="grows">
              <Opponents encounter={encounter} order={order} />
            </span>
            <Scores encounter={encounter} order={order} />
            <ReplayLinks matchIds={worst.matchIds} event={{ ladder: ladderId }} />
          </li>
        ))}
      </ol>
    </section>
  );
}

interface EncounterProps {
  encounter: LadderEncounter;
  order: SideOrder;
}

export function Opponents({ encounter: { number, sides }, order }: EncounterProps) {
  const t = words().ladder;
  return (
    <>
      <span class="muted">#{number}</span>{" "}
      {order.map((index, position) => (
        <span key={index}>
          {position > 0 && " – "}
          {sides[index]?.name} <small class="muted">{t.shortVersion(sides[index]?.version ?? 0)}</small>
        </span>
      ))}
    </>
  );
}

function Scores({ encounter: { sides, state }, order }: EncounterProps) {
  if (state !== EncounterState.COMPLETE) return <span class="badge">{words().ladder.encounterStates[state]}</span>;
  return <b class="scores">{order.map((index) => percent(sides[index]?.score ?? 0)).join(" – ")}</b>;
}

/** The attributes of a `details` that is still open after a visit to a replay. */
function useKeptDetails(name: string) {
  const isOpen = useKeptSignal(name, false);
  function onToggle(event: Event) {
    isOpen.value = (event.currentTarget as HTMLDetailsElement).open;
  }
  return { open: isOpen.value, onToggle };
}

function Encounter({ session, encounter, order }: EncounterProps & { session: Session }) {
  const t = words().ladder;
  const details = useKeptDetails(`encounter ${encounter.number}`);
  return (
    <li>
      <details {...details}>
        <summary class="row">
          <span class="grows">
            <Opponents encounter={encounter} order={order} />{" "}
            {encounter.kind !== EncounterKind.RATED && <span class="badge">{t.encounterKinds[encounter.kind]}</span>}
          </span>
          <span class="muted wide-only">{localTime(encounter.endTime ?? encounter.createTime)}</span>
          <Scores encounter={encounter} order={order} />
        </summary>
        {details.open && <EncounterDetail session={session} encounter={encounter} order={order} />}
      </details>
    </li>
  );
}

function EncounterDetail({ session, encounter, order }: EncounterProps & { session: Session }) {
  const t = words();
  const { ladderId, organiserToken, isOpen } = session;
  const event = { ladder: ladderId };
  const mayReplay =
    organiserToken && encounter.state === EncounterState.COMPLETE && (isOpen || encounter.kind === EncounterKind.FINAL);
  const replay = (pair: number) => (reason: string) =>
    ladders.replayLadderPairs(
      { ladderId, encounter: encounter.number, pairs: [pair], reason },
      withToken(organiserToken),
    );
  return (
    <div class="encounter-detail">
      {encounter.tournamentId && <a href={linkTo("tournament", encounter.tournamentId, event)}>{t.ladder.watch}</a>}
      {encounter.pairs.length === 0 && <p class="muted">{t.ladder.noPairs}</p>}
      <ol class="lines">
        {encounter.pairs.map((pair, index) => (
          <li key={pair.matchIds[0]} class="row">
            <span class="grows">
              <span class="muted">{t.ladder.pair(index + 1)}</span>{" "}
              <b class="scores">{order.map((side) => percent(pair.scores[side] ?? 0)).join(" – ")}</b>{" "}
              <span class="muted scores">{t.ladder.netLevels(signed(pair.netLevels[order[0]] ?? 0))}</span>{" "}
              {pair.forfeited.includes(true) && <span class="badge red">{t.forfeited}</span>}{" "}
              {pair.isVoid && <span class="badge red">{t.ladder.encounterStates[EncounterState.VOID]}</span>}
            </span>
            <ReplayLinks matchIds={pair.matchIds} event={event} />
            {mayReplay && !pair.isVoid && (
              <ConfirmButton
                action={t.organiser.replayPair}
                text={t.organiser.replayPairHelp(index + 1, encounter.number)}
                takesReason
                send={replay(index)}
              />
            )}
          </li>
        ))}
      </ol>
      {order.map((side) => (
        <SideReport key={side} session={session} encounter={encounter} side={side} />
      ))}
    </div>
  );
}

interface SideProps {
  session: Session;
  encounter: LadderEncounter;
  side: number;
}

/** A side's faults, and its log for those who may read it. */
function SideReport({ session, encounter, side }: SideProps) {
  const t = words().ladder;
  const details = useKeptDetails(`log ${encounter.number} ${side}`);
  const { entrant = 0, name = "", version = 0, tally } = encounter.sides[side] ?? {};
  const who = `${name} ${t.shortVersion(version)}`;
  const isAnchor = entrant < (session.ladder.settings?.anchors.length ?? 0);
  const token = !isAnchor && (session.tokenOf(entrant) ?? session.organiserToken);
  return (
    <>
      {tally && tally.timeouts + tally.illegal + tally.crashes > 0 && (
        <p class="failure">{t.faults(who, tally.timeouts, tally.illegal, tally.crashes)}</p>
      )}
      {token && (
        <details {...details}>
          <summary>{t.logOf(who)}</summary>
          {details.open && <Log session={session} encounter={encounter} side={side} token={token} />}
        </details>
      )}
    </>
  );
}

function Log({ session: { ladderId }, encounter, side, token }: SideProps & { token: string }) {
  const t = words().ladder;
  const polled = usePolled(String(encounter.state), (signal) =>
    ladders.getEncounterLog({ ladderId, encounter: encounter.number, side }, withToken(token, signal)),
  );
  const log = polled.value?.log;
  return (
    <>
      <ReadingStatus of={polled} />
      {log === "" && <p class="muted">{t.emptyLog}</p>}
      {log && <Output text={log} />}
    </>
  );
}

/** Such a line scrolls sideways, since wrapped it would push the traceback out of sight. */
const VERY_LONG_LINE = /^(.{300,})$/m;

/** What a bot or its check printed. */
export function Output({ text }: { text: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard can scroll only what has the focus.
    <pre class="output" tabIndex={0}>
      {text.split(VERY_LONG_LINE).map((part, index) =>
        // biome-ignore lint/suspicious/noArrayIndexKey: the parts have no ids and hold no state.
        index % 2 ? <span key={index}>{part}</span> : part,
      )}
    </pre>
  );
}
