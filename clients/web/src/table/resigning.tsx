/** Giving up the match, which takes both partners. */
import { PlayerKind } from "guandan/v1/match_pb";
import { matches, withToken } from "../api/calls";
import { tabToken } from "../api/tokens";
import { nameOf, shortNameOf } from "../deal/seats";
import { ConfirmButton } from "../ui/confirmation";
import { Button } from "../ui/controls";
import { words } from "../words";
import { isFriendlyAndLive } from "./seatActions";
import type { Table } from "./useTable";

function partnerOf(seat: number) {
  return (seat + 2) % 4;
}

function resign({ match, seat }: Table, playOn: boolean) {
  return matches.resign({ matchId: match.id, seat, playOn }, withToken(tabToken(match.id)));
}

export function ResignButton({ table }: { table: Table }) {
  const t = words();
  const { match, seat } = table;
  if (seat === undefined || !isFriendlyAndLive(match)) return null;
  if (match.seats[seat]?.offersToResign) return <Button onClick={() => resign(table, true)}>{t.takeBackOffer}</Button>;
  const partner = match.seats[partnerOf(seat)];
  const endsAtOnce = partner?.offersToResign || partner?.player?.kind === PlayerKind.BUILT_IN_BOT;
  const text = endsAtOnce ? t.confirmResign : t.confirmOfferToResign(nameOf(match, partnerOf(seat)));
  return <ConfirmButton action={t.resign} text={text} send={() => resign(table, false)} />;
}

/** The partner's offer. It is no dialog, so that the player can go on playing before answering. */
export function ResignOffer({ table }: { table: Table }) {
  const t = words();
  const { match, seat } = table;
  if (seat === undefined || !isFriendlyAndLive(match) || !match.seats[partnerOf(seat)]?.offersToResign) return null;
  return (
    <div class="offer" role="status">
      <span>{t.partnerOffers(shortNameOf(match, partnerOf(seat)))}</span>
      <ResignButton table={table} />
      <Button class="primary" onClick={() => resign(table, true)}>
        {t.playOn}
      </Button>
    </div>
  );
}
