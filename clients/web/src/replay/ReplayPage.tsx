import "./replay.css";
import type { Match } from "guandan/v1/match_pb";
import { useState } from "preact/hooks";
import { useRequest } from "../api/calls";
import type { EventLink } from "../api/eventTokens";
import { Fan } from "../cards/CardFace";
import { LastMove, Levels, Nameplate, TributeSummary } from "../deal/components";
import { describeGain, nameOf, SEATS, screenSideOf } from "../deal/seats";
import { linkTo } from "../route";
import { LoadingOrError, Notice, TopBar } from "../ui/Page";
import { describe, words } from "../words";
import { ReplayControls } from "./ReplayControls";
import { handOf, loadReplay, type Step } from "./steps";

interface Props {
  matchId: string;
  sequence: number;
  playedIn: EventLink;
}

export function ReplayPage({ matchId, sequence, playedIn }: Props) {
  const t = words();
  const { value: replay, refusal } = useRequest(matchId, (signal) => loadReplay(matchId, playedIn, signal));
  const [position, setPosition] = useState(sequence);
  if (!replay?.match) return <LoadingOrError refusal={refusal} />;
  const { match, steps } = replay;
  const step = steps.findLast(({ event }) => event.sequence <= position) ?? steps[0];
  if (!step) return <Notice text={t.noDeals} />;
  const { deal, event } = step;

  return (
    <div class="room replay">
      <TopBar>
        <Levels deal={deal} />
        {playedIn.ladder ? (
          <a href={linkTo("ladder", playedIn.ladder)}>{t.ladder.untitled}</a>
        ) : (
          match.tournamentId && <a href={linkTo("tournament", match.tournamentId)}>{t.tournament}</a>
        )}
      </TopBar>
      <main>
        {SEATS.map((seat) => (
          <section key={seat} class="replay-seat" data-side={screenSideOf(seat)} aria-label={nameOf(match, seat)}>
            <Nameplate
              match={match}
              deal={deal}
              seat={seat}
              isActing={event.body.case === "played" && event.body.value.seat === seat}
            />
            <div class="replay-move">
              <LastMove deal={deal} seat={seat} />
            </div>
            <div class="replay-hand">
              <Fan cards={handOf(seat, deal).toReversed()} level={deal.start.level} />
            </div>
          </section>
        ))}
        <div class="commentary" role="status">
          <Commentary match={match} step={step} />
        </div>
      </main>
      <ReplayControls matchId={matchId} playedIn={playedIn} steps={steps} step={step} onSeek={setPosition} />
    </div>
  );
}

function Commentary({ match, step: { event, deal } }: { match: Match; step: Step }) {
  const t = words();
  const { body } = event;
  switch (body.case) {
    case "dealStarted":
      return <p>{match.secret ? t.dealt : t.handsHidden}</p>;
    case "played":
      return (
        <p>
          {nameOf(match, body.value.seat)} · {body.value.action && describe(body.value.action)}
        </p>
      );
    case "dealEnded":
      return <b>{describeGain(body.value)}</b>;
    default:
      return <TributeSummary match={match} deal={deal} />;
  }
}
