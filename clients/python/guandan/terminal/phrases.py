"""Everything that the terminal says, in English and Chinese. A key in capitals is the name of a gRPC enum value."""

from typing import Final

_HELP: Final = (
    """\
Type cards and press Enter. Case, spaces and the order of suit and rank are free.
  s3 h3   3s3h   ♠10 ♥10   exact cards; SB and HR are the jokers
  33   10jqka   55w        ranks alone; w is a wild, b and r the jokers
  straight 8: 8 9 10 j w   says what the wild stands for; else you are asked
Clicking a card adds or removes it. * marks a wild card and + a level card.

  p, pass     pass                 h, Tab     the next hint
  s, sort     by rank or in groups f, flush   the next straight flush
  auto        autoplay on or off   c, count   the card counter on or off
  bots        fill the open seats  lang       中文
  report      automatic card reports on or off. When off, end a play that
              leaves ten cards or fewer with their number: 55 =8
  quit        leave (Ctrl+C)       PgUp, PgDn scroll the news""",
    """\
输入要出的牌，按回车。大小写、空格、花色与点数的先后均不限。
  s3 h3   3s3h   黑桃10    指定花色；s 黑桃 h 红桃 c 梅花 d 方块
  33   10jqka   55w        只写点数；w 是逢人配，b 是小王，r 是大王
  straight 8: 8 9 10 j w   指明牌型；不写则让你选择
点击一张牌可选中或取消。* 表示逢人配，+ 表示级牌。

  p、过       不出                 h、Tab     下一个提示
  s、理牌     按点数或按牌型排列   f、同花顺  下一个同花顺
  auto、托管  开关托管             c、记牌    开关记牌器
  bots        让机器人补满空位     lang       English
  report      开关自动报牌。关闭后，出牌后剩十张以内时
              须在末尾写明张数：55 =8
  quit、退出  离开（Ctrl+C）       PgUp、PgDn 翻看消息""",
)

PHRASES: Final[dict[str, tuple[str, str]]] = {
    "help": _HELP,
    "close help": ("Press Enter to go back.", "按回车返回。"),
    "keys": (
        "Enter play · p pass · Tab hint · s sort · f flush · auto · ? help · quit",
        "回车 出牌 · p 不出 · Tab 提示 · s 理牌 · f 同花顺 · auto 托管 · ? 帮助 · quit",
    ),
    "watch keys": ("c counter · lang 中文 · quit", "c 记牌器 · lang English · quit 退出"),
    "replay keys": (
        "←/→ (b/n) step · ↑/↓ (d N) deal · Home/End · N go to step · lang · quit",
        "←/→ (b/n) 单步 · ↑/↓ (d N) 换局 · Home/End · N 跳到第 N 步 · lang · quit",
    ),
    # Seats and teams
    "seats": ("You,Right,Partner,Left", "你,下家,对家,上家"),
    "compass": ("South,East,North,West", "南家,东家,北家,西家"),
    "teams": ("Us,Them", "我方,对方"),
    "compass teams": ("South-North,East-West", "南北,东西"),
    "places": ("1st,2nd,3rd,last", "头游,二游,三游,末游"),
    "jokers": ("SB,HR", "小王,大王"),
    ",": (", ", "，"),
    "and": (" and ", "和"),
    # The table
    "deal": ("Deal {number} · level {level} · wild {wild}", "第 {number} 局 · 打 {level} · 逢人配 {wild}"),
    "house": ("house rules", "家规"),
    "competition": ("competition rules", "竞技规则"),
    "cards": ("{count} left", "剩 {count} 张"),
    "open seat": ("open seat", "空位"),
    "away": ("away", "离线"),
    "autoplay": ("autoplay", "托管"),
    "barred": ("barred", "停牌"),
    "counter": ("out", "记牌"),
    "step": ("Step {step} of {steps}", "第 {step} / {steps} 步"),
    "PASS": ("pass", "不出"),
    "SINGLE": ("single", "单张"),
    "PAIR": ("pair", "对子"),
    "TRIPLE": ("triple", "三张"),
    "FULL_HOUSE": ("full house", "三带二"),
    "STRAIGHT": ("straight", "顺子"),
    "CONSECUTIVE_PAIRS": ("consecutive pairs", "连对"),
    "CONSECUTIVE_TRIPLES": ("consecutive triples", "三顺"),
    "STRAIGHT_FLUSH": ("straight flush", "同花顺"),
    "BOMB": ("bomb", "炸弹"),
    "FOUR_JOKERS": ("four jokers", "天王炸"),
    "TRIBUTE": ("tribute", "进贡"),
    "RETURN": ("return", "还贡"),
    "run from": ("{kind} from {rank}", "{rank} 起的{kind}"),
    "set of": ("{kind} of {rank}s", "{kind}（三张 {rank}）"),
    # Prompts
    "lead": ("Your lead: play any combination.", "轮到你领出：可出任意牌型。"),
    "beat": ("Your turn: beat {action} or pass.", "轮到你：压过 {action}，或不出。"),
    "cannot beat": ("Your turn: nothing beats {action}. Type p.", "轮到你：要不起 {action}，请输入 p。"),
    "pay": ("Pay tribute with your highest card: {cards}", "请进贡你最大的牌：{cards}"),
    "return any": ("Return any card but a big joker.", "请还贡一张牌，大王除外。"),
    "return low": ("Return one of {cards}", "请还贡以下一张：{cards}"),
    "report due": (" Report with =N.", " 请用 =N 报牌。"),
    "pick": ("These cards can be played in several ways. Type a number:", "这手牌有多种打法，请输入序号："),
    "waiting for": ("Waiting for {who}.", "等待{who}。"),
    "waiting": ("Waiting for players.", "等待玩家入座。"),
    "waiting as host": (
        "Waiting for players. Type bots to fill the open seats.",
        "等待玩家入座。输入 bots 让机器人补位。",
    ),
    "on autoplay": ("The server plays for you. Type auto to take over.", "托管中。输入 auto 取消托管。"),
    "match_paused": ("The match is paused.", "比赛已暂停。"),
    "over": ("The match is over. Type quit to leave.", "比赛结束。输入 quit 离开。"),
    "connecting": ("Connecting to the server…", "正在连接服务器…"),
    "replaced": ("This seat is now played from somewhere else.", "此座位已在别处登录。"),
    "invite": ("Others join with: {command}", "其他人这样加入：{command}"),
    "come back": ("Return with: {command}", "这样回到座位：{command}"),
    "no tables": ("No tables.", "没有牌桌。"),
    # Answers to commands
    "would play": ("{action} ✓ Enter plays it.", "{action} ✓ 按回车出牌。"),
    "choice of": ("{choices} ✓ Enter lets you choose.", "{choices} ✓ 按回车选择。"),
    "or": (" or ", " 或 "),
    "no flush": ("Your hand makes no straight flush.", "手中没有同花顺。"),
    "reports on": ("Your cards are reported for you.", "已开启自动报牌。"),
    "reports off": (
        "Report for yourself: end a play with =N at ten cards or fewer.",
        "请自己报牌：剩十张以内时在末尾写 =N。",
    ),
    "no such step": ("There is no such step, deal or command.", "没有这一步、这一局或这个命令。"),
    # News
    "dealt": ("Deal {number} is played at level {level}.", "第 {number} 局开始，打 {level}。"),
    "tribute due": (
        "Tribute: {who} finished last and must give up the highest card.",
        "进贡：{who}上局垫底，须交出最大的牌。",
    ),
    "anti-tribute": (
        "Anti-tribute: {who} held both big jokers, so nothing is paid.",
        "抗贡：{who}持有两张大王，免于进贡。",
    ),
    "paid": ("{giver} paid {card} to {receiver}", "{giver}向{receiver}进贡 {card}"),
    "returns due": ("{transfers}. A card goes back for each.", "{transfers}。受贡者须还一张牌。"),
    "returned": ("{giver} returned {card} to {receiver}", "{giver}向{receiver}还贡 {card}"),
    "first lead": ("First lead: {who}.", "{who}先出。"),
    "played": ("{who}: {action}", "{who}：{action}"),
    "announced": ("{who} reported {count} left.", "{who}报牌：剩 {count} 张。"),
    "missed report": (
        "{who} missed the report of {count} left, and can only pass in this trick.",
        "{who}漏报（剩 {count} 张），本圈只能不出。",
    ),
    "timed out": ("{who} ran out of time.", "{who}超时。"),
    "went out": ("{who} went out {place}.", "{who}出完，{place}。"),
    "lead passes": ("The lead passes from {winner} to {leader}.", "{winner}已出完，由{leader}接风。"),
    "result": ("Deal {number}: {order}. {gain} Levels: {levels}.", "第 {number} 局：{order}。{gain}级数：{levels}。"),
    "gain": ("{team} +{gain}.", "{team}升 {gain} 级。"),
    "draw": ("A draw.", "平局。"),
    "leftovers": ("{who} still held {cards}", "{who}剩余 {cards}"),
    "winner": (" Winner: {team}.", "{team}获胜。"),
    "END_REASON_UNSPECIFIED": ("The match is over.", "比赛结束。"),
    "END_REASON_PASSED_ACE": ("The match is over: level A was passed.", "比赛结束：过 A 成功。"),
    "END_REASON_DEALS_PLAYED": ("The match is over: all its deals are played.", "比赛结束：已打完约定局数。"),
    "END_REASON_FORFEIT": ("The match was forfeited.", "比赛因弃权结束。"),
    "END_REASON_ABORTED": ("The match was aborted.", "比赛已中止。"),
    "END_REASON_EXPIRED": ("The match expired.", "比赛已过期。"),
    "nameless": ("A player", "玩家"),
    "sat down": ("{name} sat down ({who}).", "{name} 入座（{who}）。"),
    "dropped": ("{who} lost the connection.", "{who}掉线。"),
    "came back": ("{who} came back.", "{who}已重新连接。"),
    "autoplay on": ("{who} went on autoplay.", "{who}开始托管。"),
    "autoplay off": ("{who} came off autoplay.", "{who}取消托管。"),
    "match_resumed": ("The match goes on.", "比赛继续。"),
    # Refusals. For any other, the server's own sentence is shown.
    "MALFORMED": ("Type cards such as s3 h3 or 33, or ? for help.", "请输入牌，如 s3 h3 或 33；输入 ? 查看帮助。"),
    "OUT_OF_TURN": ("It is not your turn.", "还没轮到你。"),
    "WRONG_PHASE": ("That is not the kind of move that is due.", "现在不能这样出牌。"),
    "NOT_HELD": ("You do not hold all of those cards.", "你手里没有这些牌。"),
    "NOT_A_COMBINATION": ("Those cards make no combination.", "这些牌不成牌型。"),
    "TOO_LOW": ("That does not beat the play on the table.", "压不过桌上的牌。"),
    "MUST_LEAD": ("You lead, so you cannot pass.", "轮到你领出，不能不出。"),
    "BARRED": ("You missed a card report: pass until this trick ends.", "你漏报了牌，本圈只能不出。"),
    "WRONG_CARD": ("You may not give that card.", "不能给这张牌。"),
    "STALE_TURN": ("That turn is already over.", "这一手已经过去了。"),
    "WRONG_STATE": ("The match is not being played just now.", "比赛现在没有进行。"),
    "SWITCHED_OFF": ("This table does not allow that.", "本桌不允许此功能。"),
    "SEALED": ("These deals stay closed until every table has played them.", "各桌打完这副牌之前不能观看。"),
    "SEAT_TAKEN": ("No seat is open.", "没有空位。"),
    "FORBIDDEN": ("Only the host may do that.", "只有房主可以这样做。"),
    "NOT_YOUR_SEAT": ("You are only watching.", "你正在观战。"),
    "RATE_LIMITED": ("Too many calls: try again in a moment.", "操作太快，请稍后再试。"),
    "UNAVAILABLE": ("The server cannot be reached just now: try again.", "暂时连不上服务器，请重试。"),
}
