import { AbsencePolicy, type Match, MatchState } from "guandan/v1/match_pb";
import { useLayoutEffect, useState } from "preact/hooks";
import { matches, withToken } from "../api/calls";
import { deviceLinkTo, invitationTo } from "../api/tokens";
import { ScoreSheet } from "../deal/results";
import { isOver } from "../deal/seats";
import { linkTo } from "../route";
import { autoReport, showCounter } from "../storage";
import { ConfirmButton } from "../ui/confirmation";
import { Button, Checkbox, ShareLink } from "../ui/controls";
import { Dialog } from "../ui/overlays";
import { words } from "../words";
import type { RuleSwitch } from "../words/lobby";
import { ResignButton } from "./resigning";
import { SeatList } from "./Seats";
import { hasSeatedHost, hostTokenAt, isFriendlyAndLive } from "./seatActions";
import { askToLeave, ownSeatAt } from "./sitting";
import type { Table } from "./useTable";

export function TableMenu({ table }: { table: Table }) {
  const t = words();
  const [isOpen, setOpen] = useState(false);
  const { match, seat, history } = table;
  const host = hostTokenAt(table);
  const hasSeat = ownSeatAt(table) !== undefined;
  const isInPlay = !isOver(match) && match.state !== MatchState.WAITING;
  const close = () => setOpen(false);
  // biome-ignore lint/correctness/useExhaustiveDependencies: each of these shows something that the menu would hide.
  useLayoutEffect(close, [isOver(match), hasSeat, match.seats[seat ?? -1]?.offersToResign]);
  return (
    <>
      <Button class="quiet menu" aria-label={t.menu} onClick={() => setOpen(true)}>
        ☰
      </Button>
      {isOpen && (
        <Dialog title={match.settings?.title || t.untitled} onClose={close}>
          {isInPlay && <SeatList table={table} />}
          {isFriendlyAndLive(match) && (hasSeat || host) && (
            <div class="menu-buttons">
              {hasSeat && <Button onClick={() => askToLeave(table)}>{t.leave}</Button>}
              {isInPlay && <ResignButton table={table} />}
              {host && <HostButtons match={match} token={host} onDone={close} />}
            </div>
          )}
          <div>
            {match.settings?.cardCounter && <Checkbox label={t.counter} value={showCounter} />}
            {match.settings?.rules?.manualReport && <Checkbox label={t.autoReport} value={autoReport} />}
          </div>
          <InviteLink matchId={match.id} />
          {(hasSeat || host) && (
            <ShareLink
              label={hasSeat ? t.seatLink : t.hostLink}
              link={linkTo("table", match.id, deviceLinkTo(match.id, !hasSeatedHost(match)))}
            />
          )}
          <div>
            <ScoreSheet history={history} viewer={seat} />
            <Facts title={t.rules} facts={rulesOf(match)} />
            <Facts title={t.keyboard} facts={Object.entries(t.shortcuts)} />
          </div>
        </Dialog>
      )}
    </>
  );
}

export function InviteLink({ matchId }: { matchId: string }) {
  return <ShareLink label={words().invite} link={linkTo("table", matchId, invitationTo(matchId))} />;
}

function rulesOf({ settings }: Match): string[][] {
  const t = words();
  return [
    [t.length, t.dealCount(settings?.deals ?? 0)],
    [t.timeLimit, t.minutes((settings?.durationMs ?? 0) / 60_000)],
    [t.moveTime, t.seconds((settings?.clock?.moveMs ?? 0) / 1000)],
    [t.bankTime, t.seconds((settings?.clock?.bankMs ?? 0) / 1000)],
    [t.absence, settings?.clock?.absencePolicy === AbsencePolicy.FORFEIT ? t.absenceForfeits : t.absenceBot],
    ...Object.entries(t.switches).map(([key, rule]) => [rule, settings?.rules?.[key as RuleSwitch] ? t.yes : t.no]),
  ];
}

function Facts({ title, facts }: { title: string; facts: string[][] }) {
  return (
    <details>
      <summary>{title}</summary>
      <dl class="facts">
        {facts.map(([term, value]) => (
          <div key={term}>
            <dt>{term}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </details>
  );
}

function HostButtons({ match, token, onDone }: { match: Match; token: string; onDone(): void }) {
  const t = words();
  const where = { matchId: match.id };
  const call = (method: "pauseMatch" | "resumeMatch" | "abortMatch") => () =>
    matches[method](where, withToken(token)).then(onDone);
  const messagesOff = !match.settings?.messagesOff;
  return (
    <>
      {match.state === MatchState.PLAYING && <Button onClick={call("pauseMatch")}>{t.pause}</Button>}
      {match.state === MatchState.PAUSED && <Button onClick={call("resumeMatch")}>{t.resume}</Button>}
      <Button onClick={() => matches.setMessages({ ...where, messagesOff }, withToken(token))}>
        {messagesOff ? t.turnMessagesOff : t.turnMessagesOn}
      </Button>
      <ConfirmButton action={t.abort} text={t.confirmAbort} send={call("abortMatch")} />
    </>
  );
}
