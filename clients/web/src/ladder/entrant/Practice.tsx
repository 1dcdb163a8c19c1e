import { useSignal } from "@preact/signals";
import { EntrantState, type Version, VersionState } from "guandan/v1/ladder_pb";
import { ladders, withToken } from "../../api/calls";
import { Select } from "../../ui/controls";
import { toast } from "../../ui/overlays";
import { CallForm, ReadingStatus, usePolled } from "../../ui/requests";
import { words } from "../../words";

const RIVALS_POLL_MS = 60_000;

interface Props {
  ladderId: string;
  entrant: number;
  token: string;
  /** The entrant's versions that passed their check. */
  versions: Version[];
  /** The practice encounters that the daily limit still allows. */
  left: number;
}

export function Practice({ ladderId, entrant, token, versions, left }: Props) {
  const t = words().entrant;
  const polled = usePolled(
    "",
    (signal) => ladders.getLadderStandings({ ladderId }, withToken(token, signal)),
    () => RIVALS_POLL_MS,
  );
  const rivals = (polled.value?.entrants ?? [])
    .filter(
      (rival) =>
        rival.number !== entrant && rival.state === EntrantState.ENTERED && (rival.isAnchor || rival.activeVersion),
    )
    .sort((a, b) => Number(b.isAnchor) - Number(a.isAnchor) || a.name.localeCompare(b.name));
  const opponents = new Map([
    ...versions
      .filter(({ state }) => state === VersionState.RETIRED)
      .map(({ number }) => [`own ${number}`, { entrant, version: number, name: t.ownVersion(number) }] as const),
    ...rivals.map(({ number, name }) => [`rival ${number}`, { entrant: number, version: 0, name }] as const),
  ] as [string, { entrant: number; version: number; name: string }][]);
  const choice = useSignal("");
  const opponent = opponents.get(choice.value) ?? [...opponents.values()][0];

  async function request() {
    const wanted = { ladderId, entrant: opponent?.entrant, version: opponent?.version };
    const { encounter } = await ladders.requestPractice(wanted, withToken(token));
    toast(t.practiceQueued(encounter?.number ?? 0));
  }

  return (
    <section class="panel" aria-label={t.practice}>
      <header>
        <h2>{t.practice}</h2>
        <span class={left ? "muted" : "failure"}>{t.practicesLeft(left)}</span>
      </header>
      <p class="muted">{t.practiceHelp}</p>
      <ReadingStatus of={polled} />
      {polled.value && (
        <CallForm action={t.requestPractice} class="" send={request} disabled={!opponent || !left}>
          <Select
            label={t.opponent}
            value={choice}
            options={[...opponents.keys()]}
            name={(key) => opponents.get(key)?.name ?? ""}
          />
        </CallForm>
      )}
    </section>
  );
}
