import type { Signal } from "@preact/signals";
import type { Match } from "guandan/v1/match_pb";
import { useEffect } from "preact/hooks";
import type { EventLink } from "../api/eventTokens";
import { linkTo, showAddress } from "../route";
import { Button } from "../ui/controls";
import { useKeys } from "../ui/hooks";
import { words } from "../words";
import { CopyReplayLink } from "./CopyReplayLink";
import { type Step, stepsOfDeal } from "./steps";

const STEP_MS = 900;
/** Browsers limit how often the address may change, and dragging the slider would exceed that limit. */
const ADDRESS_DELAY_MS = 150;

interface Props {
  match: Match;
  playedIn: EventLink;
  steps: Step[];
  step: Step;
  wantsToRun: Signal<boolean>;
  showsReview: Signal<boolean>;
  onSeek(sequence: number): void;
  onShowResult(): void;
}

export function ReplayControls({ match, playedIn, steps, step, wantsToRun, showsReview, onSeek, onShowResult }: Props) {
  const t = words();
  const index = steps.indexOf(step);
  const [previous, next] = [steps[index - 1], steps[index + 1]];
  const isRunning = wantsToRun.value && next !== undefined;
  const dealSteps = stepsOfDeal(steps, step);
  const dealStarts = steps.filter(({ event }) => event.body.case === "dealStarted");
  const place = { ...playedIn, at: String(step.event.sequence), ...(showsReview.value && { review: "on" }) };
  const link = linkTo("replay", match.id, place);

  function seek(target: Step | undefined) {
    wantsToRun.value = false;
    if (target) onSeek(target.event.sequence);
  }
  function toggleRunning() {
    wantsToRun.value = !isRunning;
  }
  function toggleReview() {
    showsReview.value = !showsReview.value;
  }
  const shortcuts: Record<string, () => void> = {
    arrowleft: () => seek(previous),
    arrowright: () => seek(next),
    " ": toggleRunning,
    r: toggleReview,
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
      <Button aria-pressed={showsReview.value} onClick={toggleReview}>
        {t.review.title}
      </Button>
      <Button onClick={onShowResult}>{t.result}</Button>
      <CopyReplayLink match={match} place={place} />
    </footer>
  );
}
