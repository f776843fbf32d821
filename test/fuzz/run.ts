// Runs one target in a child process, under caps on memory, and says how that ended.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { build } from 'esbuild';
import type { Campaign, Figures } from './campaign.ts';

export const TARGETS = ['config', 'git-config', 'front-matter', 'client-hello', 'link', 'usage', 'ssh'];

export interface Fault {
  /** `crash` also stands for an answer that an oracle rejects. */
  kind: 'crash' | 'hang' | 'memory';
  detail: string;
  index: number;
  parser: string;
  savedAt: string;
}

export type Outcome = Figures & { fault?: Fault };

// run-ts.mjs puts its bundle as deep as this file.
const ROOT = join(import.meta.dirname, '../..');
const OUTPUT = join(ROOT, '.build/fuzz');
const OUT_OF_MEMORY = /out of memory|allocation failed|bad_alloc/i;

/** `module` is a path from the checkout. It exports `parsers`. */
export async function fuzz(module: string, options: Partial<Campaign> & { seed: number }): Promise<Outcome> {
  mkdirSync(OUTPUT, { recursive: true });
  const bundles = mkdtempSync(join(OUTPUT, 'bundle-'));
  // The ledger syncs each write, which takes no time on a disk in memory.
  const folder = realpathSync(mkdtempSync(join(existsSync('/dev/shm') ? '/dev/shm' : tmpdir(), 'sandy-fuzz-')));
  try {
    const campaign: Campaign = { first: 0, memoryMiB: 768, hangMs: 2000, ...options, folder };
    const { ending, stderr } = await runChild(await bundle(module, bundles), campaign);
    const read = (name: string) =>
      existsSync(join(folder, name)) ? JSON.parse(readFileSync(join(folder, name), 'utf8')) : undefined;
    const [figures, current, verdict] = ['figures', 'current', 'verdict'].map(read);
    if (ending === 0 && figures) return figures;
    if (!current) throw new Error(`${module} ended with ${ending} before its first input:\n${stderr}`);
    const savedAt = join(OUTPUT, `${basename(module, '.ts')}-${campaign.seed}-${current.index}.bin`);
    copyFileSync(join(folder, 'input'), savedAt);
    const detail = `it ended with ${ending}\n${stderr.trim()}`;
    const fault = { kind: OUT_OF_MEMORY.test(stderr) ? 'memory' : 'crash', detail, ...verdict, ...current, savedAt };
    return { ...figures, fault };
  } finally {
    for (const path of [bundles, folder]) rmSync(path, { recursive: true, force: true });
  }
}

async function bundle(module: string, folder: string): Promise<string> {
  const outfile = join(folder, 'child.mjs');
  const contents = `import { runCampaign } from './test/fuzz/campaign.ts';
    import { parsers } from ${JSON.stringify(resolve(ROOT, module))};
    await runCampaign(parsers, JSON.parse(process.argv[2]));`;
  const format = { platform: 'node', format: 'esm', packages: 'external', sourcemap: 'inline' } as const;
  await build({ stdin: { contents, resolveDir: ROOT }, bundle: true, outfile, ...format });
  return outfile;
}

/**
 * V8 caps the heap, and the watchdog all that is resident. The kernel's limit stops what is allocated between two of
 * the watchdog's looks, and has room for the stacks and code that Node maps and hardly touches.
 */
async function runChild(script: string, campaign: Campaign): Promise<{ ending: number | string; stderr: string }> {
  const { memoryMiB, folder } = campaign;
  const limits = `ulimit -c 0; ulimit -d ${(memoryMiB + 768) << 10}; exec "$@"`;
  const node = [process.execPath, `--max-old-space-size=${memoryMiB >> 1}`, '--expose-gc', '--enable-source-maps'];
  const { PATH, NODE_V8_COVERAGE } = process.env;
  const child = spawn('/bin/sh', ['-c', limits, 'sh', ...node, script, JSON.stringify(campaign)], {
    cwd: folder,
    env: { PATH, NODE_V8_COVERAGE, HOME: folder, TMPDIR: folder },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text) => {
    stderr = (stderr + text).slice(0, 3000);
  });
  const [code, signal] = await once(child, 'close');
  return { ending: signal ?? code, stderr };
}
