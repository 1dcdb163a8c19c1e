import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { createClient, type Client as ServiceClient } from "@connectrpc/connect";
import { follow, type WatchOptions } from "./follow.js";
import { AccountService } from "./generated/guandan/v1/account_service_pb.js";
import { BotService } from "./generated/guandan/v1/bot_service_pb.js";
import { ErrorReason } from "./generated/guandan/v1/errors_pb.js";
import { LadderService } from "./generated/guandan/v1/ladder_service_pb.js";
import {
  type ListEndedMatchesRequestSchema,
  type ListEndedMatchesResponse,
  MatchService,
  WatchMatchRequestSchema,
  type WatchMatchResponse,
} from "./generated/guandan/v1/match_service_pb.js";
import { RunnerService } from "./generated/guandan/v1/runner_service_pb.js";
import { TournamentService, type WatchTournamentResponse } from "./generated/guandan/v1/tournament_service_pb.js";
import { reasonOf } from "./refusals.js";
import { randomId } from "./requestIds.js";
import { type Log, Retries } from "./retries.js";
import { type ClientOptions, createTransport, encode } from "./transport.js";

/** Less than the idle time that proxies commonly allow. */
const FEED_WAIT_MS = 25_000;

/** The calls of one server's HTTP port. */
export class Client {
  /** The server's address, with no slash at its end. */
  readonly url: string;
  readonly matches: ServiceClient<typeof MatchService>;
  readonly tournaments: ServiceClient<typeof TournamentService>;
  readonly ladders: ServiceClient<typeof LadderService>;
  readonly accounts: ServiceClient<typeof AccountService>;
  readonly runners: ServiceClient<typeof RunnerService>;
  /** `Play` is a two-way stream, which only the gRPC port serves. */
  readonly bots: Omit<ServiceClient<typeof BotService>, "play">;
  private readonly options: ClientOptions & { log: Log };

  constructor(url: string | URL, options: ClientOptions = {}) {
    this.url = baseUrlOf(url);
    this.options = { ...options, log: options.log ?? ((line) => console.warn(line)) };
    const transport = createTransport(this.url, this.options);
    this.matches = createClient(MatchService, transport);
    this.tournaments = createClient(TournamentService, transport);
    this.ladders = createClient(LadderService, transport);
    this.accounts = createClient(AccountService, transport);
    this.runners = createClient(RunnerService, transport);
    this.bots = createClient(BotService, transport);
  }

  /** A client like this one that sends another token, or none if it is undefined or empty. */
  withToken(token: string | undefined): Client {
    return new Client(this.url, { ...this.options, token });
  }

  /**
   * Follows a match until it is over or another stream takes the seat: the last message's `end.reason` says which.
   * After a break it resumes with no event lost or repeated, unless a message says `startOver`. It throws a lasting
   * refusal.
   */
  async *watchMatch(
    start: Omit<Exclude<MessageInitShape<typeof WatchMatchRequestSchema>, { $typeName: string }>, "once">,
    options: WatchOptions = {},
  ): AsyncGenerator<WatchMatchResponse, void> {
    const { matches } = this;
    const request = create(WatchMatchRequestSchema, { ...start, clientId: start.clientId || randomId() });
    encode(WatchMatchRequestSchema, request);
    let isSeated = false;

    async function* open(signal: AbortSignal, once: boolean) {
      for await (const message of matches.watchMatch({ ...request, once }, { signal })) {
        const { events, snapshot, startOver } = message;
        const last = events.at(-1);
        if (startOver) [request.afterSequence, request.afterTimeMs] = [undefined, 0n];
        if (last) [request.afterSequence, request.afterTimeMs] = [last.sequence, last.timeMs];
        // The player may have moved, and the server refuses a request that names another seat than theirs.
        if (snapshot && request.seat !== undefined) request.seat = snapshot.seat;
        request.isReconnect ||= !once;
        if (snapshot) isSeated = snapshot.seat !== undefined;
        yield message;
      }
    }

    const retries = new Retries("WatchMatch", this.options.log);
    yield* follow({ server: this.url, retries, open, isSeated: () => isSeated }, options);
  }

  /** Follows a tournament to its end. Each message but a heartbeat has the whole state. It throws a lasting refusal. */
  watchTournament(
    request: { tournamentId: string },
    options: WatchOptions = {},
  ): AsyncGenerator<WatchTournamentResponse, void> {
    const { tournaments } = this;
    async function* open(signal: AbortSignal, once: boolean) {
      for await (const message of tournaments.watchTournament(request, { signal })) {
        yield message;
        if (once) return;
      }
    }
    return follow({ server: this.url, retries: new Retries("WatchTournament", this.options.log), open }, options);
  }

  /**
   * Reads the feed of ended matches from `cursor` on, for ever. Store each page's `cursor` once its matches are
   * handled. It outlasts any outage, and throws a lasting refusal.
   */
  async *followEndedMatches(
    start: MessageInitShape<typeof ListEndedMatchesRequestSchema> = {},
    { signal }: Pick<WatchOptions, "signal"> = {},
  ): AsyncGenerator<ListEndedMatchesResponse, void> {
    const retries = new Retries("ListEndedMatches", this.options.log);
    const request = { cursor: start.cursor, pageSize: start.pageSize, waitMs: start.waitMs || FEED_WAIT_MS };
    while (!signal?.aborted) {
      try {
        const page = await this.matches.listEndedMatches(request, { signal });
        retries.reset();
        request.cursor = page.cursor;
        if (page.matches.length) yield page;
      } catch (error) {
        if (signal?.aborted) return;
        // The call itself has used up the retries of an internal error.
        if (reasonOf(error) === ErrorReason.INTERNAL) throw error;
        retries.count(error);
        await retries.wait(signal);
      }
    }
  }
}

function baseUrlOf(url: string | URL): string {
  try {
    const { protocol, origin, pathname } = new URL(url);
    if (protocol === "http:" || protocol === "https:") return origin + pathname.replace(/\/+$/, "");
  } catch {
    // The error below says more than that of `URL`.
  }
  throw new TypeError(`"${url}" is not a server's address: write, for example, http://127.0.0.1:8080`);
}
