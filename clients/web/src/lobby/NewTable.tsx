import { signal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { preset } from "../storage";
import { Button, Checkbox, Select, TextField } from "../ui/controls";
import { Page } from "../ui/Page";
import { words } from "../words";
import { en, type RuleSwitch } from "../words/lobby";
import { NameField, PresetField } from "./Lobby";
import { DEFAULT_PACE_MS, openTable } from "./openTable";

function blankForm() {
  return {
    title: signal(""),
    deals: signal(0),
    moveMs: signal(30_000),
    bankMs: signal(60_000),
    paceMs: signal(DEFAULT_PACE_MS),
    durationMs: signal(0),
    options: (["isPrivate", "hints", "cardCounter"] as const).map((key) => ({ key, choice: signal(true) })),
    messages: signal(true),
    autoplay: signal(true),
    // Only the server knows what a preset holds, so a switch is unset until the player changes it.
    switches: (Object.keys(en.switches) as RuleSwitch[]).map((key) => ({
      key,
      choice: signal<boolean | undefined>(undefined),
    })),
  };
}

function chosen<T>(fields: { key: string; choice: { value: T } }[]) {
  return Object.fromEntries(fields.map(({ key, choice }) => [key, choice.value]));
}

export function NewTable() {
  const t = words();
  const form = useMemo(blankForm, []);
  const duration = (ms: number) => t.seconds(ms / 1000);
  const create = () =>
    openTable({
      title: form.title.value.trim(),
      rules: { preset: preset.value, ...chosen(form.switches) },
      deals: form.deals.value,
      clock: { moveMs: form.moveMs.value, bankMs: form.bankMs.value },
      paceMs: form.paceMs.value,
      durationMs: form.durationMs.value,
      messagesOff: !form.messages.value,
      autoplay: form.autoplay.value,
      ...chosen(form.options),
    });

  return (
    <Page>
      <section class="panel new-table">
        <h1>{t.newTable}</h1>
        <div class="fields">
          <NameField />
          <TextField label={t.tableName} value={form.title} placeholder={t.untitled} />
          <PresetField />
          <Select label={t.length} value={form.deals} options={[0, 1, 2, 4, 8, 16]} name={t.dealCount} />
          <Select
            label={t.timeLimit}
            value={form.durationMs}
            options={[0, 15, 30, 45, 60, 90, 120].map((minutes) => minutes * 60_000)}
            name={(ms) => t.minutes(ms / 60_000)}
          />
          <Select label={t.moveTime} value={form.moveMs} options={[0, 15_000, 30_000, 60_000]} name={duration} />
          <Select label={t.bankTime} value={form.bankMs} options={[0, 60_000, 180_000, 600_000]} name={duration} />
          <Select label={t.pace} value={form.paceMs} options={[0, 400, DEFAULT_PACE_MS, 2000]} name={duration} />
        </div>
        {form.durationMs.value > 0 && <p class="muted">{t.timeLimitHelp}</p>}
        <div class="fields">
          {form.options.map(({ key, choice }) => (
            <Checkbox key={key} label={t.options[key]} value={choice} />
          ))}
          <Checkbox label={t.options.messages} value={form.messages} />
          <Checkbox label={t.options.autoplay} value={form.autoplay} />
        </div>
        <p class={form.autoplay.value ? "muted" : "warning"}>{t.autoplayHelp}</p>
        <details class="switches">
          <summary>{t.singleRules}</summary>
          {form.switches.map(({ key, choice }) => (
            <Select
              key={key}
              label={t.switches[key]}
              value={choice}
              options={[undefined, true, false]}
              name={(on) => (on === undefined ? t.asPreset : on ? t.yes : t.no)}
            />
          ))}
        </details>
        <Button class="primary" onClick={create}>
          {t.newTable}
        </Button>
      </section>
    </Page>
  );
}
