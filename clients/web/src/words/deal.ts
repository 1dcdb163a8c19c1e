export const en = {
  // Moves
  deal: (number: number) => `Deal ${number}`,
  level: "Level",
  reported: (count: number) => `${count} left!`,
  missedReport: "Missed the report",
  timedOut: "Out of time",
  inherits: "Inherits the lead",

  // Tribute
  tributeDue: (names: string[]) =>
    `Tribute: after losing the last deal, ${names.join(" and ")} must give up a top card.`,
  antiTribute: (names: string[]) => `Anti-tribute: no tribute from ${names.join(" and ")}, thanks to both big jokers.`,
  pays: (giver: string, receiver: string) => `${giver} pays ${receiver}`,
  getsBack: "and gets back",
  awaitsReturn: "and awaits a return",
};

export const zh: typeof en = {
  // Moves
  deal: (number) => `第 ${number} 局`,
  level: "打",
  reported: (count) => `报牌：剩 ${count} 张`,
  missedReport: "漏报，本轮停牌",
  timedOut: "超时",
  inherits: "接风",

  // Tribute
  tributeDue: (names) => `进贡：${names.join("、")} 上局落败，须交出最大的牌。`,
  antiTribute: (names) => `抗贡：${names.join("、")} 持有两张大王，免于进贡。`,
  pays: (giver, receiver) => `${giver} 进贡给 ${receiver}`,
  getsBack: "还贡",
  awaitsReturn: "等待还贡",
};
