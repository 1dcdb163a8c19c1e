import type { Match } from "guandan/v1/match_pb";
import { useState } from "preact/hooks";
import type { EventLink } from "../api/eventTokens";
import { invitationTo } from "../api/tokens";
import { linkTo } from "../route";
import { Button, ShareLink } from "../ui/controls";
import { Dialog, toast } from "../ui/overlays";
import { words } from "../words";

/**
 * Copies a link to one step. The only token that it may carry is an invitation, since every other gives rights.
 * For a private match, or without a clipboard, it also shows the link and says who can open it.
 */
export function CopyReplayLink({ match, place }: { match: Match; place: EventLink & { at: string } }) {
  const t = words();
  const [shownLink, showLink] = useState<string>();
  const isPrivate = match.settings?.isPrivate;
  const invitation = isPrivate ? invitationTo(match.id) : {};
  const link = linkTo("replay", match.id, { ...place, ...invitation });

  async function copy() {
    if (isPrivate) showLink(link);
    try {
      await navigator.clipboard.writeText(new URL(link, location.href).href);
      toast(t.copied);
    } catch {
      showLink(link);
    }
  }

  function audience() {
    if (!isPrivate) return "anyone";
    if (invitation.invite) return "invited";
    return place.ladder ? "ladder" : match.tournamentId ? "tournament" : "table";
  }

  return (
    <>
      <Button onClick={copy}>{t.copy}</Button>
      {shownLink && (
        <Dialog title={t.replay} onClose={() => showLink(undefined)}>
          <ShareLink label={t.linkOpensFor[audience()]} link={shownLink} />
        </Dialog>
      )}
    </>
  );
}
