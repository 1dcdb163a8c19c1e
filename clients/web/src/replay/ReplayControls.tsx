import type { Match } from "guandan/v1/match_pb";
import { useEffect, useState } from "preact/hooks";
import type { EventLink } from "../api/eventTokens";
import { linkTo, showAddress } from "../route";
import { Button } from "../ui/controls";
import { useKeys } from "../ui/hooks";
import { words } from "../words";
import { CopyReplayLink } from "./CopyReplayLink";
import type { Step } from "./steps";

const STEP_MS = 900;
/** Browsers limit how often the address may change, and dragging the slider would exceed that limit. */
const ADDRESS_DELAY_MS = 150;

interface Props {
  match: Match;
  playedIn: EventLink;
  steps: Step[];
  step: Step;
  onSeek(sequence: number): void;
  onShowResult(): void;
}

export function ReplayControls({ match, playedIn, steps, step, onSeek, onShowResult }: Props) {
  const t = words();
  const [wantsToRun, setRunning] = useState(false);
  const index = steps.indexOf(step);
  const [previous, next] = [steps[index - 1], steps[index + 1]];
  const isRunning = wantsToRun && next !== undefined;
  const dealSteps = steps.filter(({ deal }) => deal.start === step.deal.start);
  const dealStarts = steps.filter(({ event }) => event.body.case === "dealStarted");
  const place = { ...playedIn, at: String(step.event.sequence) };
  const link = linkTo("replay", match.id, place);

  function seek(target: Step | undefined) {
    setRunning(false);
    if (target) onSeek(target.event.sequence);
  }
  const toggleRunning = () => setRunning(!isRunning);
  const shortcuts: Record<string, () => void> = {
    arrowleft: () => seek(previous),
    arrowright: () => seek(next),
    " ": toggleRunning,
  };
  useKeys(shortcuts);

  /** `useKeys` leaves fields alone, but the menu and the slider keep the focus after use. */
  function onFieldKey(event: KeyboardEvent) {
    const shortcut = shortcuts[event.key.toLowerCase()];
    if (!shortcut || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    // Firefox lets a focused menu act on a key whose default is prevented.
    if (event.currentTarget instanceof HTMLSelectElement) event.currentTarget.blur();
    shortcut();
  }

  useEffect(() => {
    const timer = setTimeout(() => location.hash.startsWith("#/replay/") && showAddress(link), ADDRESS_DELAY_MS);
    return () => clearTimeout(timer);
  }, [link]);
  useEffect(() => {
    if (!isRunning) return;
    const timer = setTimeout(() => onSeek(next.event.sequence), STEP_MS);
    return () => clearTimeout(timer);
  }, [isRunning, next, onSeek]);

  return (
    <footer class="replay-controls">
      <select
        aria-label={t.chooseDeal}
        onKeyDown={onFieldKey}
        onChange={(event) => seek(dealStarts[event.currentTarget.selectedIndex])}
      >
        {dealStarts.map(({ deal: { start } }) => (
          <option key={start.number} selected={start === step.deal.start}>
            {t.deal(start.number)}
          </option>
        ))}
      </select>
      <Button aria-label={t.previousStep} disabled={!previous} onClick={() => seek(previous)}>
        ‹
      </Button>
      <Button class="primary" disabled={!next} onClick={toggleRunning}>
        {isRunning ? t.pause : t.runReplay}
      </Button>
      <Button aria-label={t.nextStep} disabled={!next} onClick={() => seek(next)}>
        ›
      </Button>
      <input
        type="range"
        aria-label={t.step}
        max={dealSteps.length - 1}
        value={dealSteps.indexOf(step)}
        onKeyDown={onFieldKey}
        onInput={(event) => seek(dealSteps[event.currentTarget.valueAsNumber])}
      />
      <Button onClick={onShowResult}>{t.result}</Button>
      <CopyReplayLink match={match} place={place} />
    </footer>
  );
}
