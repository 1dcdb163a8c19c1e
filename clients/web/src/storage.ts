/** What the browser remembers between visits, such as the player's preferences. */
import { type Signal, signal } from "@preact/signals";

/** Keeps JSON values in the browser. If its storage is blocked or full, they last until the page is closed. */
class JsonStorage {
  private readonly unsaved = new Map<string, unknown>();

  constructor(private readonly storage: () => Storage) {}

  read<T>(key: string): T | undefined {
    if (this.unsaved.has(key)) return this.unsaved.get(key) as T;
    try {
      return JSON.parse(this.storage().getItem(`guandan.${key}`) ?? "null") ?? undefined;
    } catch {
      return undefined;
    }
  }

  write(key: string, value: unknown) {
    try {
      this.storage().setItem(`guandan.${key}`, JSON.stringify(value));
      this.unsaved.delete(key);
    } catch {
      this.unsaved.set(key, value);
    }
  }

  remove(key: string) {
    this.unsaved.delete(key);
    try {
      this.storage().removeItem(`guandan.${key}`);
    } catch {
      // Blocked storage holds nothing to remove.
    }
  }

  /** The rest of each key that begins with `prefix`. */
  keysAfter(prefix: string): string[] {
    const keys = [...this.unsaved.keys()].map((key) => `guandan.${key}`);
    try {
      keys.push(...Object.keys(this.storage()));
    } catch {
      // Blocked storage holds only what is unsaved.
    }
    const start = `guandan.${prefix}`;
    return [...new Set(keys)].filter((key) => key.startsWith(start)).map((key) => key.slice(start.length));
  }
}

export const browserStorage = new JsonStorage(() => localStorage);
export const tabStorage = new JsonStorage(() => sessionStorage);

type Preset = "house" | "competition";
export const PRESETS: Preset[] = ["house", "competition"];
export type Strategy = "heuristic" | "expert";
export const STRATEGIES: Strategy[] = ["heuristic", "expert"];

function remembered<T>(key: string, initial: T): Signal<T> {
  const preference = signal(browserStorage.read<T>(key) ?? initial);
  preference.subscribe((value) => browserStorage.write(key, value));
  return preference;
}

export const language = remembered<"en" | "zh">("language", navigator.language.startsWith("zh") ? "zh" : "en");
export const playerName = remembered("name", "");
export const preset = remembered<Preset>("preset", "house");
export const botStrategy = remembered<Strategy>("botStrategy", "heuristic");
export const sortOrder = remembered<"rank" | "combination">("sortOrder", "rank");
export const autoReport = remembered("autoReport", true);
export const showCounter = remembered("showCounter", true);
export const accountToken = remembered("accountToken", "");
