"""Everything that the terminal says, in English and Chinese. A key in capitals is the name of a gRPC enum value."""

from typing import Final

_HELP: Final = (
    """\
Type cards and press Enter. Case, spaces and suit-rank order do not matter.
  s3 h3   3s3h   ♠10 ♥10   exact cards; SB and HR are the jokers
  33   10jqka   55w        ranks alone; w is a wild, b and r the jokers
  straight 8: 8 9 10 j w   says what the wild stands for; else you are asked
Clicking a card adds or removes it. * marks a wild card and + a level card.

  p, pass     pass                 h, Tab     the next hint
  s, sort     by rank or in groups f, flush   the next straight flush
  auto        autoplay on or off   c, count   the card counter on or off
  score       the score sheet      lang       中文
  report      automatic card reports on or off. When off, end a play that
              leaves ten cards or fewer with their number: 55 =8
  table, ??   seats, messages, resigning, rematch and the host's commands
  quit        close (Ctrl+C)       PgUp, PgDn scroll the news
Miss too many turns and autoplay takes over. Where a table has no autoplay,
your team forfeits the match instead.""",
    """\
输入要出的牌，按回车。大小写、空格、花色与点数的先后均不限。
  s3 h3   3s3h   黑桃10    指定花色；s 黑桃 h 红桃 c 梅花 d 方块
  33   10jqka   55w        只写点数；w 是逢人配，b 是小王，r 是大王
  straight 8: 8 9 10 j w   指明牌型；不写则让你选择
点击一张牌可选中或取消。* 表示逢人配，+ 表示级牌。

  p、过       不出                 h、Tab     下一个提示
  s、理牌     按点数或按牌型排列   f、同花顺  下一个同花顺
  auto、托管  开关托管             c、记牌    开关记牌器
  score、比分 查看记分表           lang       English
  report      开关自动报牌。关闭后，出牌后剩十张以内时
              须在末尾写明张数：55 =8
  table、牌桌 座位、发言、认输、再来一场和房主命令
  quit、退出  关闭（Ctrl+C）       PgUp、PgDn 翻看消息
超时次数过多会被托管；不允许托管的牌桌则判本队弃权。""",
)
_TABLE_HELP: Final = (
    """\
A SEAT is named as the table shows it, such as left, partner or north.
  sit SEAT    take or move to an open seat; during play, from the next deal
  leave       give up your seat and watch; quit keeps the seat for you
  resign      offer to give up the match, or agree to your partner's offer
  continue    take the offer back, or decline it
  say         list the table messages; say 3 or say thanks sends one
  rematch     play again with the same players, once the match is over
For the host:
  swap SEAT SEAT   exchange two players; during play, from the next deal
  open SEAT        remove its player or bot, so that a person can sit there
  bot SEAT [NAME]  give it to a built-in bot, such as expert
  bots [NAME]      fill every empty seat with bots
  host SEAT        hand the host's rights to that player
  messages off     forbid table messages; messages on allows them
  pause, resume    stop and restart the play and the clocks""",
    """\
“座位”按牌桌上的称呼来写，如 上家、对家、北家。
  sit、入座 座位        坐到或换到空位；比赛中从下一局起生效
  leave、离座           让出座位并观战；quit 则保留座位
  resign、认输          提议认输，或同意对家的提议
  continue、继续        撤回或拒绝认输
  say、说               列出快捷消息；say 3 或 说 谢谢 即可发送
  rematch、再来         比赛结束后，原班人马再来一场
房主命令：
  swap、对调 座位 座位  两人对调；比赛中从下一局起生效
  open、空出 座位       请出该座位的玩家或机器人，让别人入座
  bot 座位 [名称]       交给内置机器人，如 expert（高手）
  bots、机器人 [名称]   用机器人补满所有空位
  host、房主 座位       把房主交给该玩家
  messages、消息 关     关闭快捷消息；消息 开 则开启
  pause、暂停           暂停出牌和计时；resume、恢复 则继续""",
)

PHRASES: Final[dict[str, tuple[str, str]]] = {
    "help": _HELP,
    "table help": _TABLE_HELP,
    "close page": ("Press Enter to go back.", "按回车返回。"),
    "keys": (
        "Enter play · p pass · Tab hint · s sort · f flush · auto · ? help · quit",
        "回车 出牌 · p 不出 · Tab 提示 · s 理牌 · f 同花顺 · auto 托管 · ? 帮助 · quit",
    ),
    "watch keys": (
        "sit · c counter · score · ?? help · lang 中文 · quit",
        "sit 入座 · c 记牌器 · score 比分 · ?? 帮助 · lang English · quit 退出",
    ),
    "replay keys": (
        "←/→ (b/n) step · ↑/↓ (d N) deal · Home/End · N go to · score · lang · quit",
        "←/→ (b/n) 单步 · ↑/↓ (d N) 换局 · Home/End · N 跳转 · score · lang · quit",
    ),
    # Seats and teams
    "seats": ("You,Right,Partner,Left", "你,下家,对家,上家"),
    "compass": ("South,East,North,West", "南家,东家,北家,西家"),
    "teams": ("Us,Them", "我方,对方"),
    "compass teams": ("South-North,East-West", "南北,东西"),
    "places": ("1st,2nd,3rd,last", "头游,二游,三游,末游"),
    "jokers": ("SB,HR", "小王,大王"),
    ",": (", ", "，"),
    " ": (" ", ""),
    "named": ("{who} ({name})", "{who}（{name}）"),
    "and": (" and ", "和"),
    # The table
    "deal": ("Deal {number} · level {level} · wild {wild}", "第 {number} 局 · 打 {level} · 逢人配 {wild}"),
    "house": ("house rules", "家规"),
    "competition": ("competition rules", "竞技规则"),
    "cards": ("{count} left", "剩 {count} 张"),
    "open seat": ("open seat", "空位"),
    "away": ("away", "离线"),
    "autoplay": ("autoplay", "托管"),
    "host": ("host", "房主"),
    "awaited": ("awaited", "未到"),
    "next player": ("next: {name}", "下局：{name}"),
    "mark": (" ({reason})", "（{reason}）"),
    "mark autoplay": ("autoplay", "托管"),
    "mark timeout": ("timed out", "超时"),
    "mark too_many_tries": ("too many tries", "多次违规"),
    "mark fault": ("crashed", "崩溃"),
    "mark other": ("by the server", "系统代出"),
    "time left": ("Match time left: {time}", "比赛剩余时间：{time}"),
    "last deal": ("Time is up: this deal is the last.", "时间已到：本局是最后一局。"),
    "may sit": ("A seat is open. Type sit to take it.", "有空位。输入 sit 入座。"),
    "own reservation": ("You play as {who} from the next deal.", "你从下一局起坐{who}。"),
    "own offer": (
        "You have offered to resign. Type continue to take that back.",
        "你已提议认输。输入 continue 撤回。",
    ),
    "score columns": ("Deal,Level,1st,Result", "局,打,头游,结果"),
    "no results": ("No deal has ended yet.", "还没有打完的牌局。"),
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
    "waiting for tribute": ("Waiting for {who} to pay tribute.", "等待{who}进贡。"),
    "waiting for return": ("Waiting for {who} to return a card.", "等待{who}还贡。"),
    "waiting for rematch": ("Waiting for {who} to accept the rematch.", "等待{who}同意再来一场。"),
    "waiting for bots": ("Waiting for the bots to get ready.", "等待机器人就绪。"),
    "waiting": ("Waiting for players.", "等待玩家入座。"),
    "waiting as host": (
        "Waiting for players. Type bots to fill the open seats.",
        "等待玩家入座。输入 bots 让机器人补位。",
    ),
    "on autoplay": ("The server plays for you. Type auto to take over.", "托管中。输入 auto 取消托管。"),
    "on imposed autoplay": (
        "The server plays for you {why}. Type auto to take over.",
        "你因{why}被托管。输入 auto 取消托管。",
    ),
    "match_paused": ("The match is paused.", "比赛已暂停。"),
    "over": ("The match is over. Type quit to leave.", "比赛结束。输入 quit 离开。"),
    "may rematch": (
        "The match is over. Type quit to leave, or rematch to play again.",
        "比赛结束。输入 quit 离开，或输入 rematch 再来一场。",
    ),
    "rematch offered": (
        "A rematch is offered. Type rematch to accept, or quit to leave.",
        "有人邀请再来一场。输入 rematch 同意，或输入 quit 离开。",
    ),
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
    "confirm leave": (
        "A bot will play your cards. Type leave again to give up your seat.",
        "你的牌将由机器人接手。再输入一次 leave 确认离座。",
    ),
    "confirm forfeit": (
        "At this table, leaving forfeits the match. Type leave again to do so.",
        "在本桌离座即判本队弃权。再输入一次 leave 确认。",
    ),
    "confirm resign": (
        "If your partner agrees, as a bot does, you lose. Type resign again to offer.",
        "对家同意即告负，机器人会直接同意。再输入一次 resign 确认。",
    ),
    "name one seat": ("Name one seat: left, right, partner or me.", "请指定一个座位：上家、下家、对家或我。"),
    "name two seats": ("Name two seats: left, right, partner or me.", "请指定两个座位：上家、下家、对家或我。"),
    "name one seat by compass": (
        "Name one seat: south, east, north or west.",
        "请指定一个座位：南家、东家、北家或西家。",
    ),
    "name two seats by compass": (
        "Name two seats: south, east, north or west.",
        "请指定两个座位：南家、东家、北家或西家。",
    ),
    "on or off": ("Type messages on or messages off.", "请输入 消息 开 或 消息 关。"),
    "not now": ("That cannot be done at this point of the match.", "比赛的当前阶段不能这样做。"),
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
    "chose tribute": ("{who} chose a tribute. Waiting for {other}.", "{who}已进贡，等待{other}。"),
    "chose return": ("{who} chose a card to return. Waiting for {other}.", "{who}已还贡，等待{other}。"),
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
    "forced play": ("{who} {why}, so the server made the move.", "{who}{why}，由系统代出。"),
    "forced card": ("{who} {why}, so the server chose the card.", "{who}{why}，由系统代选。"),
    "why timeout": ("ran out of time", "超时"),
    "why too_many_tries": ("tried too many illegal moves", "违规出牌次数过多"),
    "why fault": ("gave the turn up", "放弃了这一手"),
    "until autoplay": (" {count} more, and autoplay takes over.", "再有 {count} 次将被托管。"),
    "until forfeit": (" {count} more, and the team forfeits.", "再有 {count} 次将判弃权。"),
    "crashed": ("Crash reported: {who}.", "{who}的程序崩溃。"),
    "imposed": ("Autoplay took over for {who} {why}.", "{who}因{why}被托管。"),
    "forfeited": ("{who} forfeited {why}.", "{who}因{why}被判弃权。"),
    "after timeout": ("after too many timeouts", "多次超时"),
    "after too_many_tries": ("after too many illegal moves", "多次违规出牌"),
    "after fault": ("after too many crashes", "多次崩溃"),
    "after left": ("by leaving the table", "中途离座"),
    "after absent": ("for being absent", "缺席"),
    "went out": ("{who} went out {place}.", "{who}出完，{place}。"),
    "lead passes": ("The lead passes from {winner} to {leader}.", "{winner}已出完，由{leader}接风。"),
    "result": (
        "Deal {number}: {order}. {changes} Levels: {levels}.",
        "第 {number} 局：{order}。{changes}级数：{levels}。",
    ),
    "gain": ("{team} +{gain}, from {old} to {new}.", "{team}升 {gain} 级，从 {old} 到 {new}。"),
    "draw": ("A draw, since partners came 1st and last.", "头游与末游同队，平局。"),
    "stays at ace": ("Won by {team}, still at A.", "{team}赢得本局，仍打 A。"),
    "passed ace": ("Passed A: {team}.", "{team}过 A。"),
    "failed at ace": ("Failed at A: {team} (failure {count}).", "{team}第 {count} 次过 A 失败。"),
    "back to two": ("Failed at A a third time, so back to 2: {team}.", "{team}三次过 A 失败，退回打 2。"),
    "leftovers": ("{who} still held {cards}", "{who}剩余 {cards}"),
    "winner": ("Winner: {team}.", "{team}获胜。"),
    "resigned": ("Resigned: {team}.", "{team}认输。"),
    "leading": ("In the lead: {team}.", "{team}领先。"),
    "level teams": ("The levels are equal.", "双方级数相同。"),
    "END_REASON_UNSPECIFIED": ("The match is over.", "比赛结束。"),
    "END_REASON_PASSED_ACE": ("The match is over: level A was passed.", "比赛结束：过 A 成功。"),
    "END_REASON_DEALS_PLAYED": ("The match is over: all its deals are played.", "比赛结束：已打完约定局数。"),
    "END_REASON_FORFEIT": ("The match is over by forfeit.", "比赛因弃权结束。"),
    "END_REASON_RESIGNED": ("The match is over.", "比赛结束。"),
    "END_REASON_TIME_UP": ("The match is over: its time is up.", "比赛结束：时间已到。"),
    "END_REASON_ABORTED": ("The match was aborted.", "比赛已中止。"),
    "END_REASON_EXPIRED": ("The match expired.", "比赛已过期。"),
    "nameless": ("A player", "玩家"),
    "sat down": ("{name} sat down ({who}).", "{name} 入座（{who}）。"),
    "is awaited": ("{name} is invited to the rematch ({who}).", "已邀请 {name} 再来一场（{who}）。"),
    "accepted": ("{who} accepted the rematch.", "{who}同意再来一场。"),
    "took over": ("{name} took over the seat ({who}).", "{name} 接替入座（{who}）。"),
    "bot took over": ("The bot {name} took over the seat ({who}).", "机器人 {name} 接替入座（{who}）。"),
    "left": ("{who} left the table.", "{who}已离座。"),
    "removed": ("The host removed {who}.", "{who}被房主请出。"),
    "seat opened": ("A person may take this seat: {who}.", "{who}的座位可供入座。"),
    "reserved": ("{name} will sit down at the next deal ({who}).", "{name} 将在下一局入座（{who}）。"),
    "not reserved": ("Nobody waits for this seat any more: {who}.", "{who}的座位不再有人等候。"),
    "swapped": ("{who} changed seats.", "{who}对调了座位。"),
    "will swap": ("{who} exchanged their seats for the next deal.", "{who}对调了下一局的座位。"),
    "new host": ("The host is now {who}.", "{who}成为房主。"),
    "offered to resign": ("{who} offered to resign.", "{who}提议认输。"),
    "asked to resign": (
        "{who} offers to resign. Type resign to agree, or continue to decline.",
        "{who}提议认输。输入 resign 同意，或输入 continue 拒绝。",
    ),
    "plays on": ("{who} chose to play on.", "{who}选择继续比赛。"),
    "messages off": ("The host turned table messages off.", "房主关闭了快捷消息。"),
    "messages on": ("The host turned table messages on.", "房主开启了快捷消息。"),
    "said": ("{who}: {message}", "{who}：{message}"),
    "dropped": ("{who} lost the connection.", "{who}掉线。"),
    "came back": ("{who} came back.", "{who}已重新连接。"),
    "autoplay on": ("{who} went on autoplay.", "{who}开始托管。"),
    "autoplay off": ("{who} came off autoplay.", "{who}取消托管。"),
    "match_resumed": ("The match goes on.", "比赛继续。"),
    # Reviews
    "review heading": (
        "Line {line} · deal {number} · level {level} · {result}",
        "第 {line} 行 · 第 {number} 局 · 打 {level} · {result}",
    ),
    "review gain": ("{team} +{gain}", "{team}升 {gain} 级"),
    "review draw": ("a draw", "平局"),
    "review side": ("Levels expected for {team}", "{team}预计升级数"),
    "review mistake": (
        "{place}. Move {number} · {who} · costs {cost} levels",
        "{place}. 第 {number} 手 · {who} · 损失 {cost} 级",
    ),
    "review rows": ("Hand,To beat,Played,Expert", "手牌,要压,实战,高手"),
    "review total": ("Mistakes: {mistakes}. Choices: {choices}.", "共 {choices} 次选择，{mistakes} 次失误。"),
    "review more": ("--all lists every move.", "--all 列出每一手。"),
    "review columns": ("Move,Player,Played,Expert,Cost", "手,玩家,实战,高手,损失"),
    "review forced": ("no choice", "别无选择"),
    "review same": ("the same", "相同"),
    # Table messages
    "TABLE_MESSAGE_HELLO": ("Hello!", "大家好！"),
    "TABLE_MESSAGE_GOOD_LUCK": ("Good luck!", "祝好运！"),
    "TABLE_MESSAGE_WELL_PLAYED": ("Well played!", "打得好！"),
    "TABLE_MESSAGE_THANKS": ("Thanks!", "谢谢！"),
    "TABLE_MESSAGE_SORRY": ("Sorry!", "抱歉！"),
    "TABLE_MESSAGE_HURRY_PLEASE": ("Hurry, please.", "请快一点。"),
    "TABLE_MESSAGE_BACK_SOON": ("Back soon.", "马上回来。"),
    "TABLE_MESSAGE_GOOD_GAME": ("Good game!", "打得痛快！"),
    "TABLE_MESSAGE_SMILE": ("[smile]", "[微笑]"),
    "TABLE_MESSAGE_LAUGH": ("[laugh]", "[大笑]"),
    "TABLE_MESSAGE_THUMBS_UP": ("[thumbs up]", "[点赞]"),
    "TABLE_MESSAGE_SURPRISE": ("[surprise]", "[惊讶]"),
    "TABLE_MESSAGE_THINKING": ("[thinking]", "[思考]"),
    "TABLE_MESSAGE_TEARS": ("[tears]", "[流泪]"),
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
    "SEAT_TAKEN": ("There is no open seat there.", "那里没有空位。"),
    "ALREADY_SEATED": ("You already have a seat at this table.", "你在本桌已有座位。"),
    "FORBIDDEN": ("Only the host may do that.", "只有房主可以这样做。"),
    "NOT_YOUR_SEAT": ("You are only watching.", "你正在观战。"),
    "RATE_LIMITED": ("Too many calls: try again in a moment.", "操作太快，请稍后再试。"),
    "UNAVAILABLE": ("The server cannot be reached just now: try again.", "暂时连不上服务器，请重试。"),
}
