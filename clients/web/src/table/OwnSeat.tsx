import { ErrorReason } from "guandan/v1/errors_pb";
import { MatchState } from "guandan/v1/match_pb";
import type { CheckActionResponse } from "guandan/v1/match_service_pb";
import { Phase } from "guandan/v1/view_pb";
import { useEffect } from "preact/hooks";
import { Fan } from "../cards/CardFace";
import { isOver, shortNameOf } from "../deal/seats";
import { HandTools } from "../hand/HandTools";
import { HandView } from "../hand/HandView";
import { useHand } from "../hand/useHand";
import { autoReport } from "../storage";
import { Button } from "../ui/controls";
import { useKeys } from "../ui/hooks";
import { Dialog } from "../ui/overlays";
import { describe, explain, words } from "../words";
import { LiveNameplate } from "./PlayArea";
import { type DealtTable, seatCalls } from "./useTable";
import { type Turn, useTurn } from "./useTurn";

/** The player's hand, and all that can be done with it. Give it the seat as its key, since turn numbers are by seat. */
export function OwnSeat({ table, seat }: { table: DealtTable; seat: number }) {
  const t = words();
  const { match, view } = table;
  const calls = seatCalls(match.id, seat);
  const hand = useHand(calls, view.dealNumber, view.hand, view.level);
  const turn = useTurn(table, calls, hand);
  const isLive = !isOver(match);
  const autoplay = isLive && Boolean(match.seats[seat]?.autoplay);

  return (
    <>
      <div class="own-turn">
        <LiveNameplate table={table} seat={seat} />
        <Prompt table={table} turn={turn} autoplay={autoplay} />
        <div class="buttons">
          {autoplay ? (
            <Button class="primary" onClick={() => turn.setAutoplay(false)}>
              {t.stopAutoplay}
            </Button>
          ) : (
            turn.isOpen && (
              <TurnButtons key={table.turn} table={table} turn={turn} hasSelection={hand.selected.length > 0} />
            )
          )}
        </div>
      </div>
      <HandView hand={hand} level={view.level} allowed={turn.givableCards} />
      <HandTools hand={hand} level={view.level}>
        {match.settings?.autoplay && (
          <Button disabled={autoplay || !isLive} onClick={() => turn.setAutoplay(true)}>
            {t.autoplay}
          </Button>
        )}
      </HandTools>
      {turn.readings && (
        <Dialog title={t.pickReading} onClose={turn.dropReadings}>
          {turn.readings.map((reading) => (
            <Button key={describe(reading)} class="reading" onClick={() => turn.chooseReading(reading)}>
              <Fan cards={reading.cards} level={view.level} />
              {describe(reading)}
            </Button>
          ))}
        </Dialog>
      )}
    </>
  );
}

function TurnButtons({
  table: { match, view },
  turn,
  hasSelection,
}: {
  table: DealtTable;
  turn: Turn;
  hasSelection: boolean;
}) {
  const t = words();
  const reportsByHand = match.settings?.rules?.manualReport && !autoReport.value && !turn.isTributeOrReturn;
  useTabTitle(t.turnAlert);
  useKeys({ enter: turn.play, p: turn.pass, h: turn.hint });
  return (
    <>
      {!turn.isTributeOrReturn && (
        <Button class={turn.canOnlyPass ? "primary" : ""} disabled={!view.toBeat} onClick={turn.pass}>
          {t.pass}
        </Button>
      )}
      {match.settings?.hints && (
        <Button repeats onClick={turn.hint}>
          {t.hint}
        </Button>
      )}
      <Button class={turn.canOnlyPass ? "" : "primary"} disabled={!hasSelection} onClick={turn.play}>
        {view.phase === Phase.TRIBUTE ? t.payTribute : view.phase === Phase.RETURN ? t.returnCard : t.play}
      </Button>
      {reportsByHand && (
        <Button class="primary" disabled={!hasSelection} onClick={() => turn.play(true)}>
          {t.playAndReport}
        </Button>
      )}
    </>
  );
}

/** Puts an alert in the tab's title, for a player who is looking at another tab. */
function useTabTitle(alert: string) {
  useEffect(() => {
    const usual = document.title;
    document.title = `● ${alert} · ${usual}`;
    return () => {
      document.title = usual;
    };
  }, [alert]);
}

interface PromptLine {
  text: string;
  tone?: "good" | "bad" | "call";
}

/** One line above the hand: what the selected cards are, or else what the table is waiting for. */
function Prompt({ table, turn, autoplay }: { table: DealtTable; turn: Turn; autoplay: boolean }) {
  // A card that has been given stays in the hand, and selected, until the other seat has given its own.
  const verdict = turn.isTributeOrReturn && !turn.isOpen ? undefined : turn.verdict;
  const { text, tone } =
    describeInterruption(table, turn, autoplay) ??
    (verdict ? describeSelection(verdict, table, turn) : describeSituation(table, turn));
  return (
    <p class="prompt" role="status" data-tone={tone}>
      {text}
    </p>
  );
}

/** Why the player cannot move now. A selection is named after it, and never takes its place. */
function describeInterruption({ match }: DealtTable, { verdict }: Turn, autoplay: boolean): PromptLine | undefined {
  const t = words();
  if (isOver(match)) return { text: t.matchOver };
  const reason = match.state === MatchState.PAUSED ? t.paused : autoplay ? t.autoplaying : undefined;
  const selection = verdict?.readings.at(-1);
  return reason ? { text: selection ? `${reason} · ${describe(selection)}` : reason, tone: "call" } : undefined;
}

function describeSelection(
  { action, refusal, readings }: CheckActionResponse,
  { view }: DealtTable,
  turn: Turn,
): PromptLine {
  const t = words();
  if (action) return { text: `✓ ${describe(action)}${view.toBeat ? ` · ${t.beats}` : ""}`, tone: "good" };
  if (refusal?.reason === ErrorReason.AMBIGUOUS) return { text: `✓ ${t.severalReadings}`, tone: "good" };
  const what = turn.isTributeOrReturn ? "" : readings.map(describe).join(" / ");
  if (!turn.isOpen) return { text: what || explain(ErrorReason.NOT_A_COMBINATION) };
  return { text: `✗ ${what && `${what} · `}${explain(refusal?.reason ?? ErrorReason.UNSPECIFIED)}`, tone: "bad" };
}

function describeSituation({ match, view, seat }: DealtTable, turn: Turn): PromptLine {
  const t = words();
  if (!turn.isOpen) return { text: t.waitingFor(view.seatsToAct.map((other) => shortNameOf(match, other))) };
  if (turn.isTributeOrReturn)
    return { text: view.phase === Phase.TRIBUTE ? t.chooseTribute : t.chooseReturn, tone: "call" };
  if (view.barred.some((barred) => barred === seat)) return { text: explain(ErrorReason.BARRED), tone: "bad" };
  if (turn.canOnlyPass) return { text: t.nothingBeats, tone: "call" };
  return { text: view.toBeat ? t.yourTurn(describe(view.toBeat)) : t.yourLead, tone: "call" };
}
