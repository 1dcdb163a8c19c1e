/**
 * Shares a browser's connections to one server among its tabs. A browser opens only six over HTTP/1.1, so six open
 * streams would leave none for calls. Web Locks would be simpler, but pages served over plain HTTP lack them.
 */
import { randomId } from "./requestIds.js";

const MOST_STREAMS = 4;
const TICK_MS = 2000;
/** A tab that has not answered for this many ticks has crashed. */
const MOST_SILENT_TICKS = 3;
const SIGNS_OF_USE = ["focus", "pointerdown", "keydown", "visibilitychange"];

interface Claim {
  id: string;
  isVisible: boolean;
  /** A player without a stream is shown to the others as away, whereas a spectator loses little. */
  isSeated: boolean;
  usedAt: number;
  isWithdrawn: boolean;
}

/** Positive if `first` has the better right to a stream. */
function compare(first: Claim, second: Claim): number {
  const visibility = Number(first.isVisible) - Number(second.isVisible);
  const seat = Number(first.isSeated) - Number(second.isSeated);
  return visibility || seat || first.usedAt - second.usedAt || (first.id > second.id ? 1 : -1);
}

/** One watcher's claim to a stream. Every tab hears every claim, so each can tell whether its own is among the best. */
export class StreamClaim {
  isGranted = true;
  private readonly own: Claim = {
    id: randomId(),
    isVisible: !document.hidden,
    isSeated: false,
    usedAt: Date.now(),
    isWithdrawn: false,
  };
  private readonly others = new Map<string, { claim: Claim; silentTicks: number }>();
  private readonly channel: BroadcastChannel;
  private readonly listening = new AbortController();
  private readonly timer = setInterval(() => this.tick(), TICK_MS);
  private announcedAt = 0;

  constructor(
    server: string,
    private readonly onChange: () => void,
  ) {
    this.channel = new BroadcastChannel(`guandan.streams ${server}`);
    this.channel.onmessage = ({ data }) => this.hear(data);
    const options = { capture: true, signal: this.listening.signal };
    for (const type of SIGNS_OF_USE) addEventListener(type, () => this.noteUse(), options);
    // A frozen page keeps its connections, and runs no code that could give them up later.
    for (const type of ["freeze", "pagehide"])
      addEventListener(type, () => this.change({ isWithdrawn: true }), options);
    for (const type of ["resume", "pageshow"])
      addEventListener(type, () => this.change({ isWithdrawn: false }), options);
    this.announce();
  }

  close() {
    this.own.isWithdrawn = true;
    this.announce();
    this.listening.abort();
    clearInterval(this.timer);
    this.channel.close();
  }

  noteSeat(isSeated: boolean) {
    if (isSeated !== this.own.isSeated) this.change({ isSeated });
  }

  private noteUse() {
    this.change(document.hidden ? { isVisible: false } : { isVisible: true, usedAt: Date.now() });
  }

  private change(changes: Partial<Claim>) {
    Object.assign(this.own, changes);
    this.announce();
    this.decide();
  }

  private announce() {
    this.announcedAt = performance.now();
    this.channel.postMessage(this.own);
  }

  private hear(claim: Claim) {
    const isNew = !claim.isWithdrawn && !this.others.has(claim.id);
    if (claim.isWithdrawn) this.others.delete(claim.id);
    else this.others.set(claim.id, { claim, silentTicks: 0 });
    // A hidden tab's timers may run only once a minute, but its messages arrive at once.
    if (isNew || performance.now() - this.announcedAt > TICK_MS) this.announce();
    this.decide();
  }

  private tick() {
    for (const [id, other] of this.others) {
      if (++other.silentTicks > MOST_SILENT_TICKS) this.others.delete(id);
    }
    this.announce();
    this.decide();
  }

  private decide() {
    const better = [...this.others.values()].filter(({ claim }) => compare(claim, this.own) > 0);
    const isGranted = !this.own.isWithdrawn && better.length < MOST_STREAMS;
    if (isGranted === this.isGranted) return;
    this.isGranted = isGranted;
    this.onChange();
  }
}
