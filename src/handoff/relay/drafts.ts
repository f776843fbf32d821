import * as untrusted from '../../untrusted/index.ts';
import { openForWriting } from './open-writers.ts';

/** How long a hand-written file must stay unchanged. An empty one is more likely to be still in the making. */
const QUIET_MS = 1500;
const EMPTY_QUIET_MS = 10_000;
/** The least time between two searches for writers, each of which visits every process. */
const SEARCH_MS = 250;

interface Draft {
  fingerprint: string;
  inode: number;
  empty: boolean;
  /** When it was first seen as it is now. */
  since: number;
  /** Whether a process still had it open for writing at the last search. */
  stalled: boolean;
}

/** Tells when a hand-written outbox file is finished: it has stopped changing, and nothing has it open for writing. */
export class Drafts {
  private readonly outbox: string;
  private drafts = new Map<string, Draft>();
  private searchedAt = Number.NEGATIVE_INFINITY;

  constructor(outbox: string) {
    this.outbox = outbox;
  }

  /** Which of `names` are finished. `now` is in monotonic milliseconds. */
  finished(names: readonly string[], now: number): string[] {
    this.observe(names, now);
    if (now - this.searchedAt < SEARCH_MS) return [];
    const paused = [...this.drafts].filter(([, draft]) => now - draft.since >= SEARCH_MS);
    if (paused.length === 0) return [];
    this.searchedAt = now;
    const open = openForWriting(new Map(paused.map(([name, draft]) => [name, draft.inode])));
    for (const [name, draft] of paused) draft.stalled = open.has(name);
    return paused.filter(([, draft]) => !draft.stalled && isQuiet(draft, now)).map(([name]) => name);
  }

  /** After the sandbox has stopped nothing changes any more, but a stalled writer was cut off. */
  atExit(names: readonly string[], now: number): { finished: string[]; cutOff: string[] } {
    this.observe(names, now);
    const where = (stalled: boolean): string[] =>
      [...this.drafts].filter(([, draft]) => draft.stalled === stalled).map(([name]) => name);
    return { finished: where(false), cutOff: where(true) };
  }

  /** When to look again, if a file is about to be finished. */
  nextLookMs(now: number): number | undefined {
    return [...this.drafts.values()].some((draft) => !isQuiet(draft, now)) ? SEARCH_MS + 10 : undefined;
  }

  private observe(names: readonly string[], now: number): void {
    const before = this.drafts;
    this.drafts = new Map();
    for (const name of names) {
      const stat = untrusted.statEntry(this.outbox, name);
      if (stat === undefined) continue;
      const fingerprint = `${stat.ino} ${stat.size} ${stat.ctimeMs}`;
      const known = before.get(name);
      const empty = stat.kind === 'file' && stat.size === 0;
      const fresh = { fingerprint, inode: stat.ino, empty, since: now, stalled: false };
      this.drafts.set(name, known?.fingerprint === fingerprint ? known : fresh);
    }
  }
}

function isQuiet(draft: Draft, now: number): boolean {
  return now - draft.since >= (draft.empty ? EMPTY_QUIET_MS : QUIET_MS);
}
