export { Code, ConnectError } from "@connectrpc/connect";
export {
  cardLabel,
  formatCards,
  isWild,
  parseCards,
  rankLabel,
  rankOf,
  SUITS,
  type Suit,
  sortCards,
  suitOf,
} from "./cards.js";
export { Client } from "./client.js";
export type { ConnectionState, WatchOptions } from "./follow.js";
export * from "./generated/guandan/v1/account_service_pb.js";
export * from "./generated/guandan/v1/bot_service_pb.js";
export * from "./generated/guandan/v1/cards_pb.js";
export * from "./generated/guandan/v1/errors_pb.js";
export * from "./generated/guandan/v1/events_pb.js";
export * from "./generated/guandan/v1/ladder_pb.js";
export * from "./generated/guandan/v1/ladder_service_pb.js";
export * from "./generated/guandan/v1/match_pb.js";
export * from "./generated/guandan/v1/match_service_pb.js";
export * from "./generated/guandan/v1/organiser_pb.js";
export * from "./generated/guandan/v1/rules_pb.js";
export * from "./generated/guandan/v1/runner_service_pb.js";
export * from "./generated/guandan/v1/stream_pb.js";
export * from "./generated/guandan/v1/tournament_pb.js";
export * from "./generated/guandan/v1/tournament_service_pb.js";
export * from "./generated/guandan/v1/view_pb.js";
export { isTemporary, reasonOf, refusalOf } from "./refusals.js";
export { randomId } from "./requestIds.js";
export type { ClientOptions } from "./transport.js";
