// What the npm package promises, apart from its generated names. It is type-checked and never run. Only add to it: a
// use that stops compiling here would stop in programs that depend on the package.
import {
  Card, cardLabel, Client, type ClientOptions, Code, ConnectError, type ConnectionState, type ErrorReason, formatCards,
  isTemporary, isWild, type ListEndedMatchesResponse, parseCards, randomId, Rank, rankLabel, rankOf, reasonOf,
  type Refusal, refusalOf, sortCards, type Suit, suitOf, SUITS, type WatchMatchResponse, type WatchOptions,
  type WatchTournamentResponse,
} from "guandan-client";
import { MatchSchema } from "guandan-client/v1/match_pb";

const options: ClientOptions = {
  token: "",
  timeoutMs: 1,
  retryForMs: 1,
  requestIds: sessionStorage,
  log: (line) => line satisfies string,
  fetch,
};
({ requestIds: { getItem: () => null, setItem() {}, removeItem() {} } }) satisfies ClientOptions;
new Client(new URL("http://127.0.0.1"), options);
const client: Client = new Client("http://127.0.0.1").withToken("").withToken(undefined);
client.url satisfies string;

const { signal } = new AbortController();
await client.matches.createMatch({ requestId: randomId() }, { signal, timeoutMs: 1, headers: { name: "" } });
await client.tournaments.listTournaments({});
await client.ladders.listLadders({});
await client.accounts.listAccounts({});
await client.runners.claimJob({});
await client.bots.reportFault({});
MatchSchema.typeName satisfies string;

["live", "polling", "reconnecting"] satisfies ConnectionState[];
const watching: WatchOptions = { signal, shareConnections: false, onConnection: (state) => state satisfies ConnectionState };
client.watchMatch({ matchId: "" }) satisfies AsyncGenerator<WatchMatchResponse, void>;
client.watchMatch({ matchId: "", seat: 0, afterSequence: 1, afterTimeMs: 1n, clientId: "", isReconnect: true }, watching);
client.watchTournament({ tournamentId: "" }) satisfies AsyncGenerator<WatchTournamentResponse, void>;
client.watchTournament({ tournamentId: "" }, watching);
client.followEndedMatches() satisfies AsyncGenerator<ListEndedMatchesResponse, void>;
client.followEndedMatches({ cursor: "", pageSize: 1, waitMs: 1 }, { signal });

declare const error: unknown;
reasonOf(error) satisfies ErrorReason;
refusalOf(error) satisfies Refusal | undefined;
isTemporary(error) satisfies boolean;
(error instanceof ConnectError && error.code === Code.NotFound) satisfies boolean;

const cards: readonly Card[] = parseCards("S2") satisfies Card[];
formatCards(cards) satisfies string;
sortCards(cards, Rank.TWO) satisfies Card[];
cardLabel(Card.S2) satisfies string;
rankLabel(Rank.TWO) satisfies string;
rankOf(Card.S2) satisfies Rank;
suitOf(Card.S2) satisfies Suit | undefined;
isWild(Card.H2, Rank.TWO) satisfies boolean;
isWild(Card.H2, undefined);
SUITS satisfies readonly ["spades", "hearts", "clubs", "diamonds"];
[...SUITS] satisfies Suit[];
