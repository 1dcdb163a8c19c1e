import { EndReason } from "guandan/v1/match_pb";

export const en = {
  // Results
  gain: (team: string, levels: number) => `${team}: up ${levels} ${levels === 1 ? "level" : "levels"}`,
  draw: "A draw: nobody goes up",
  lastPlay: "Last play",
  leftOver: "Left over",
  nextLevel: (level: string) => `The next deal is played at ${level}.`,
  youWon: "You won!",
  youLost: "You lost",
  teamWon: (team: string) => `${team} won`,
  matchOver: "The match is over",
  endReasons: {
    [EndReason.UNSPECIFIED]: "",
    [EndReason.PASSED_ACE]: "The winners passed A.",
    [EndReason.DEALS_PLAYED]: "All the deals have been played.",
    [EndReason.FORFEIT]: "The match was forfeited.",
    [EndReason.ABORTED]: "The match was stopped without a result.",
    [EndReason.EXPIRED]: "The match expired without a result.",
    [EndReason.RESIGNED]: "A team resigned.",
    [EndReason.TIME_UP]: "Time was up.",
  } satisfies Record<EndReason, string>,
  result: "Result",
  scoreSheet: "Score sheet",
  firstOut: "First out",
  playAgain: "Play again",

  // Replays
  replay: "Replay",
  step: "Step",
  previousStep: "Previous step",
  nextStep: "Next step",
  runReplay: "Play",
  dealt: "The cards are dealt.",
  noDeals: "No cards were dealt in this match.",
  handsHidden: "The hands are shown once the match is over.",
};

export const zh: typeof en = {
  // Results
  gain: (team, levels) => `${team}升 ${levels} 级`,
  draw: "平局，双方不升级",
  lastPlay: "最后一手",
  leftOver: "余牌",
  nextLevel: (level) => `下一局打 ${level}。`,
  youWon: "我方获胜！",
  youLost: "对方获胜",
  teamWon: (team) => `${team}获胜`,
  matchOver: "对局结束",
  endReasons: {
    [EndReason.UNSPECIFIED]: "",
    [EndReason.PASSED_ACE]: "成功过 A。",
    [EndReason.DEALS_PLAYED]: "约定局数已打完。",
    [EndReason.FORFEIT]: "有玩家弃权。",
    [EndReason.ABORTED]: "对局被中止，不计胜负。",
    [EndReason.EXPIRED]: "对局已过期，不计胜负。",
    [EndReason.RESIGNED]: "一方认输。",
    [EndReason.TIME_UP]: "比赛时间已到。",
  },
  result: "结果",
  scoreSheet: "记分表",
  firstOut: "头游",
  playAgain: "再来一场",

  // Replays
  replay: "回放",
  step: "进度",
  previousStep: "上一步",
  nextStep: "下一步",
  runReplay: "播放",
  dealt: "发牌完毕。",
  noDeals: "这场对局没有发过牌。",
  handsHidden: "对局结束后才会显示手牌。",
};
