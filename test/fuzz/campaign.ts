// The child's loop. Each input is on disk before a parser sees it, so it outlives any way in which the process dies.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { inspect } from 'node:util';
import { type Input, inputsFor, type Parser } from './inputs.ts';
import { cpuMs, startWatchdog } from './watchdog.ts';

export interface Campaign {
  seed: number;
  /** The index of the first input. */
  first: number;
  /** It ends after this many inputs or this much CPU time. */
  count?: number;
  cpuMs?: number;
  /** Lowers every parser's own cap, for a quick run. */
  maxBytes?: number;
  memoryMiB: number;
  /** The CPU time that an empty input may take. */
  hangMs: number;
  /** For the files by which the child reports. */
  folder: string;
}

export interface Figures {
  parsers: Record<string, { inputs: number; bytes: number; parsed: number }>;
  slowest: { index: number; parser: string; bytes: number; cpuMs: number };
  cpuMs: number;
  peakBytes: number;
}

/** Far more than linear work takes, and far less than quadratic work does. */
const HANG_MS_PER_MIB = 4000;
/** What one input may add to the memory in use: room for garbage, and a multiple of its size for its parsed form. */
const GROWTH = { bytes: 64 << 20, perByte: 100 };
const LEAK_CHECK_EVERY = 500;
/** Room for compiled code, and for the last subject of a regular expression, which V8 keeps. */
const MAX_RETAINED_BYTES = 64 << 20;

export async function runCampaign(parsers: Record<string, Parser>, campaign: Campaign): Promise<void> {
  const { seed, first, count = Number.POSITIVE_INFINITY, cpuMs: budgetMs = Number.POSITIVE_INFINITY } = campaign;
  const save = (name: string, value: object): void => writeFileSync(join(campaign.folder, name), JSON.stringify(value));
  const fail = (kind: string, detail: string): never => {
    save('verdict', { kind, detail: detail.slice(0, 3000) });
    process.exit(1);
  };
  // Node also sends unhandled rejections here.
  process.on('uncaughtException', (error) =>
    fail(/allocation failed/.test(error?.message) ? 'memory' : 'crash', inspect(error)),
  );
  process.on('beforeExit', () => fail('hang', 'it waits for something that can no longer happen'));
  const watchdog = await startWatchdog(join(campaign.folder, 'verdict'), campaign.memoryMiB);

  const all = Object.entries(parsers).map(([name, parser]) => ({
    name,
    parser,
    inputAt: inputsFor(parser, campaign.maxBytes),
    usualMs: 5,
    tally: { inputs: 0, bytes: 0, parsed: 0 },
  }));
  let slowest = { index: first, parser: '', bytes: 0, cpuMs: 0 };
  let highest = 0;
  const [retainedAtStart, start] = [retainedBytes(), cpuMs()];
  const checkForLeak = (): void => {
    const grown = retainedBytes() - retainedAtStart;
    if (grown > MAX_RETAINED_BYTES) fail('memory', `the inputs up to this one have left ${grown >> 20} MiB behind`);
  };

  /** Gives the CPU time that it took. */
  async function tryInput(index: number, input: Input): Promise<number> {
    const { name, parser, tally } = all[index % all.length];
    const bytes = input.bytes.length;
    writeFileSync(join(campaign.folder, 'input'), input.bytes);
    save('current', { index, parser: name });
    const [before, peakBefore] = [cpuMs(), resetPeak()];
    watchdog.allow(campaign.hangMs + (HANG_MS_PER_MIB * bytes) / 2 ** 20);
    const isParsed = await parser.check(input);
    // A stray rejection or error event then counts against the input that caused it.
    await setImmediate();
    watchdog.rest();
    const took = cpuMs() - before;
    const grown = peakBytes() - peakBefore;
    highest = Math.max(highest, peakBefore + grown);
    if (grown > GROWTH.bytes + GROWTH.perByte * bytes) fail('memory', `its ${bytes} bytes took ${grown >> 20} MiB`);
    if (took > slowest.cpuMs) slowest = { index, parser: name, bytes, cpuMs: took };
    tally.inputs++;
    tally.bytes += bytes;
    tally.parsed += Number(isParsed);
    return took;
  }

  for (let done = 0; done < count && cpuMs() - start < budgetMs; ) {
    const index = first + done;
    const own = all[index % all.length];
    const input = own.inputAt(seed, index);
    const took = await tryInput(index, input);
    if (!input.enlarged) own.usualMs += (Math.min(took, 2 * own.usualMs + 1) - own.usualMs) / 50;
    // Large inputs are too slow to try many. One that is slow for its size is a lead, and a replay always follows it.
    else if (count === 1 || (budgetMs < Number.POSITIVE_INFINITY && isSlow(took, own.usualMs, input)))
      await tryInput(index, input.enlarged());
    if (++done % LEAK_CHECK_EVERY === 0) checkForLeak();
  }
  checkForLeak();
  save('figures', {
    parsers: Object.fromEntries(all.map(({ name, tally }) => [name, tally])),
    slowest,
    cpuMs: cpuMs() - start,
    peakBytes: highest,
  } satisfies Figures);
  process.exit(0);
}

function isSlow(tookMs: number, usualMs: number, { bytes }: Input): boolean {
  return tookMs > 10 + 4 * usualMs + (HANG_MS_PER_MIB * bytes.length) / 2 ** 21;
}

function peakBytes(): number {
  return process.resourceUsage().maxRSS * 1024;
}

/** Linux can lower the peak to what is in use now. Elsewhere only growth above the highest peak so far shows. */
function resetPeak(): number {
  if (process.platform === 'linux') writeFileSync('/proc/self/clear_refs', '5');
  return peakBytes();
}

function retainedBytes(): number {
  // The first collection only schedules the release of buffers.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}
