import { ActionSource } from "guandan/v1/events_pb";
import type { Cause } from "../deal/history";
import { counted } from "./plurals";

const times = (count: number) => ["once", "twice"][count - 1] ?? `${count} times`;

export const en = {
  // Moves
  deal: (number: number) => `Deal ${number}`,
  level: "Level",
  reported: (count: number) => `${count} left!`,
  missedReport: "Missed the report",
  sources: {
    [ActionSource.UNSPECIFIED]: "",
    [ActionSource.PLAYER]: "",
    [ActionSource.AUTOPLAY]: "Autoplay",
    [ActionSource.TIMEOUT]: "Out of time",
    [ActionSource.TOO_MANY_TRIES]: "Too many tries",
    [ActionSource.FAULT]: "Bot crashed",
  } satisfies Record<ActionSource, string>,
  inherits: "Inherits the lead",

  // Tribute
  tributeDue: (names: string[]) =>
    `Tribute: ${names.join(" and ")} ${names.length > 1 ? "lost the last deal" : "came last"} and must give up a top card.`,
  hasPaid: (name: string) => `${name} has paid.`,
  awaitsTribute: (names: string[]) => `Waiting for ${names.join(" and ")}.`,
  antiTribute: (names: string[]) => `Anti-tribute: no tribute from ${names.join(" and ")}, thanks to both big jokers.`,
  pays: (giver: string, receiver: string) => `${giver} pays ${receiver}`,
  getsBack: "and gets back",
  awaitsReturn: "and awaits a return",
  hasReturned: (name: string) => `${name} has returned a card`,

  // Why the server plays for a seat, or why the seat forfeits
  causes: {
    timeouts: (count) => `ran out of time ${times(count)}`,
    tries: (count) => `made too many refused tries on ${counted(count, "turn")}`,
    crashes: (count) => `crashed ${times(count)}`,
    forcedMoves: (count) => `failed to move ${times(count)}`,
    absent: () => "did not turn up",
    left: () => "left the table",
    removed: () => "was removed by the host",
    withdrawn: () => "was absent or was taken out of the event",
  } satisfies Record<Cause["kind"], (count: number) => string>,
  ownAutoplayImposed: (cause: string) => `Autoplay is on: you ${cause}.`,
  ownLastChance: {
    autoplay: "Your next timeout turns autoplay on.",
    forfeit: "Your next timeout forfeits the match.",
  },

  // What happens at the table, apart from the play
  notices: {
    autoplayImposed: (name: string, cause: string) => `${name} ${cause}, so autoplay took over.`,
    autoplayOn: (name: string) => `${name} turned autoplay on.`,
    autoplayOff: (name: string) => `${name} is playing again.`,
    crashed: (name: string) => `${name} crashed.`,
    left: (name: string) => `${name} left the table.`,
    removed: (name: string) => `The host removed ${name}.`,
    botTookOver: (name: string, wind: string) => `The bot ${name} took over ${wind}.`,
    tookOver: (name: string, wind: string) => `${name} took over ${wind}.`,
    opened: (wind: string) => `${wind} is open for a person to take.`,
    reserved: (name: string, wind: string) => `${name} takes ${wind} from the next deal.`,
    unreserved: (name: string, wind: string) => `${name} is no longer waiting for ${wind}.`,
    swapped: (first: string, second: string) => `${first} and ${second} swapped seats.`,
    willSwap: (first: string, second: string) => `${first} and ${second} swap seats from the next deal.`,
    willNotSwap: (first: string, second: string) => `${first} and ${second} keep their seats after all.`,
    host: (name: string) => `${name} is now the host.`,
    offered: (name: string) => `${name} offers to resign.`,
    playsOn: (name: string) => `${name} chose to play on.`,
  },
};

export const zh: typeof en = {
  // Moves
  deal: (number) => `第 ${number} 局`,
  level: "打",
  reported: (count) => `报牌：剩 ${count} 张`,
  missedReport: "漏报，本轮停牌",
  sources: {
    [ActionSource.UNSPECIFIED]: "",
    [ActionSource.PLAYER]: "",
    [ActionSource.AUTOPLAY]: "托管",
    [ActionSource.TIMEOUT]: "超时",
    [ActionSource.TOO_MANY_TRIES]: "多次违规",
    [ActionSource.FAULT]: "程序崩溃",
  },
  inherits: "接风",

  // Tribute
  tributeDue: (names) => `进贡：${names.join("、")} ${names.length > 1 ? "上局落败" : "上局末游"}，须交出最大的牌。`,
  hasPaid: (name) => `${name} 已进贡。`,
  awaitsTribute: (names) => `等待 ${names.join("、")}。`,
  antiTribute: (names) => `抗贡：${names.join("、")} 持有两张大王，免于进贡。`,
  pays: (giver, receiver) => `${giver} 进贡给 ${receiver}`,
  getsBack: "还贡",
  awaitsReturn: "等待还贡",
  hasReturned: (name) => `${name} 已还贡`,

  // Why the server plays for a seat, or why the seat forfeits
  causes: {
    timeouts: (count) => `超时 ${count} 次`,
    tries: (count) => `有 ${count} 手多次违规出牌`,
    crashes: (count) => `程序崩溃 ${count} 次`,
    forcedMoves: (count) => `有 ${count} 手未能出牌`,
    absent: () => "未到场",
    left: () => "离开了牌桌",
    removed: () => "被房主请离",
    withdrawn: () => "缺席或已退出赛事",
  },
  ownAutoplayImposed: (cause) => `你${cause}，已被强制托管。`,
  ownLastChance: {
    autoplay: "如果超时，你将被强制托管。",
    forfeit: "如果超时，我方将被判弃权告负。",
  },

  // What happens at the table, apart from the play
  notices: {
    autoplayImposed: (name, cause) => `${name} ${cause}，已被强制托管。`,
    autoplayOn: (name) => `${name} 开启了托管。`,
    autoplayOff: (name) => `${name} 取消了托管。`,
    crashed: (name) => `${name} 程序崩溃。`,
    left: (name) => `${name} 离开了牌桌。`,
    removed: (name) => `${name} 被房主请离。`,
    botTookOver: (name, wind) => `机器人 ${name} 接替了${wind}家。`,
    tookOver: (name, wind) => `${name} 接替了${wind}家。`,
    opened: (wind) => `${wind}家的座位可以入座。`,
    reserved: (name, wind) => `${name} 将从下一局起接替${wind}家。`,
    unreserved: (name, wind) => `${name} 不再等候${wind}家的座位。`,
    swapped: (first, second) => `${first} 与 ${second} 交换了座位。`,
    willSwap: (first, second) => `${first} 与 ${second} 将从下一局起交换座位。`,
    willNotSwap: (first, second) => `${first} 与 ${second} 不再交换座位。`,
    host: (name) => `${name} 成为房主。`,
    offered: (name) => `${name} 提议认输。`,
    playsOn: (name) => `${name} 选择继续打。`,
  },
};
