import { type Match, MatchState } from "guandan/v1/match_pb";
import { useState } from "preact/hooks";
import { matches, withToken } from "../api/calls";
import { tokensFor } from "../api/tokens";
import { ScoreSheet } from "../deal/results";
import { isOver } from "../deal/seats";
import { linkTo } from "../route";
import { autoReport, showCounter } from "../storage";
import { Button, Checkbox, ShareLink } from "../ui/controls";
import { Dialog } from "../ui/overlays";
import { words } from "../words";
import type { RuleSwitch } from "../words/lobby";
import type { Table } from "./useTable";

export function TableMenu({ table: { match, seat, history } }: { table: Table }) {
  const t = words();
  const [isOpen, setOpen] = useState(false);
  const { host, seats } = tokensFor(match.id);
  const close = () => setOpen(false);
  return (
    <>
      <Button class="quiet menu" aria-label={t.menu} onClick={() => setOpen(true)}>
        ☰
      </Button>
      {isOpen && (
        <Dialog title={match.settings?.title || t.untitled} onClose={close}>
          <div>
            {match.settings?.cardCounter && <Checkbox label={t.counter} value={showCounter} />}
            {match.settings?.rules?.manualReport && <Checkbox label={t.autoReport} value={autoReport} />}
          </div>
          <InviteLink matchId={match.id} />
          {seat !== undefined && (
            <ShareLink
              label={t.seatLink}
              link={linkTo("table", match.id, { seat: String(seat), token: seats[seat] ?? "" })}
            />
          )}
          <div>
            <ScoreSheet history={history} viewer={seat} />
            <Facts title={t.rules} facts={rulesOf(match)} />
            <Facts title={t.keyboard} facts={Object.entries(t.shortcuts)} />
          </div>
          {host && !isOver(match) && <HostButtons match={match} token={host} onDone={close} />}
        </Dialog>
      )}
    </>
  );
}

export function InviteLink({ matchId }: { matchId: string }) {
  const { guest } = tokensFor(matchId);
  return <ShareLink label={words().invite} link={linkTo("table", matchId, guest ? { invite: guest } : {})} />;
}

function rulesOf({ settings }: Match): string[][] {
  const t = words();
  return [
    [t.length, t.dealCount(settings?.deals ?? 0)],
    [t.moveTime, t.seconds((settings?.clock?.moveMs ?? 0) / 1000)],
    [t.bankTime, t.seconds((settings?.clock?.bankMs ?? 0) / 1000)],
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
  const [isSure, setSure] = useState(false);
  const call = (method: "pauseMatch" | "resumeMatch" | "abortMatch") => () =>
    matches[method]({ matchId: match.id }, withToken(token)).finally(onDone);
  return (
    <div class="buttons">
      {match.state === MatchState.PLAYING && <Button onClick={call("pauseMatch")}>{t.pause}</Button>}
      {match.state === MatchState.PAUSED && <Button onClick={call("resumeMatch")}>{t.resume}</Button>}
      <Button onClick={isSure ? call("abortMatch") : () => setSure(true)}>{isSure ? t.confirmAbort : t.abort}</Button>
    </div>
  );
}
