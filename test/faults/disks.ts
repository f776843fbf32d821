// A power cut or a full disk at each durable write of one operation.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type SmallDisk, smallDisk } from '../lab/disks.ts';
import { NATIVE, on } from '../lab/engines.ts';
import type { Result } from '../lab/process.ts';
import { until } from '../lab/until.ts';
import { createWorld, SANDY } from '../lab/world.ts';
import { kill } from './kills.ts';
import { OPERATIONS } from './operations/index.ts';
import type { Tally } from './report.ts';
import { readOrEmpty, Scene } from './scene.ts';

interface DiskFault {
  /** Where the writer waits: before its fsync, or after it and so before its next write. */
  side: 'before' | 'after';
  strike(scene: Scene, disks: SmallDisk[]): Promise<void>;
  /** Judges what the command said, and repairs the disks as the user would. */
  afterwards?(result: Result, disks: SmallDisk[]): void;
}

export const DISK_FAULTS: Record<string, DiskFault> = {
  'power cut': { side: 'before', strike: cutPower },
  // ext4 commits its journal every 5 s, and may hold content back for 30 s. So a file can keep its name and lose its bytes.
  'power cut after a journal commit': {
    side: 'before',
    async strike(scene, disks) {
      for (const disk of disks) disk.commitJournal();
      await cutPower(scene, disks);
    },
  },
  'full disk': {
    side: 'after',
    async strike(_, disks) {
      for (const disk of disks) disk.fill();
    },
    afterwards({ code, stderr }, disks) {
      for (const disk of disks) disk.free();
      if (code !== 0) assert.match(stderr, /disk[^\n]* is (still )?full/i);
      assert.doesNotMatch(stderr, /\n +at \S/);
    },
  },
};

const PRELOAD = join(import.meta.dirname, '../../test/faults/at-durable-write.cjs');
const MAX_WRITES = 200;

/**
 * Strikes at every `stride`th durable write, and once more when the command has ended. SANDY_HOME and the projects lie
 * on two disks, so that an fsync on one does nothing for the other.
 */
export async function strikeDuring(operation: string, faultName: string, stride = 1): Promise<Tally> {
  const fault = DISK_FAULTS[faultName];
  const tally: Tally = { faults: 0, failures: [] };
  let [write, hasEnded] = [stride, false];
  while (!hasEnded && write < MAX_WRITES) {
    const w = on(NATIVE, createWorld());
    let doing = 'setting up';
    try {
      const disks = [w.sandyHome, join(w.home, 'dev')].map((path) => smallDisk(w, path, 256));
      const scene = await Scene.open(w);
      const prepare = await OPERATIONS[operation](scene);
      while (!hasEnded) {
        const log = join(w.root, `writes-${write}`);
        const hook = { NODE_OPTIONS: `--require ${PRELOAD}`, FAULT_LOG: log, FAULT_SIDE: fault.side };
        // A supervisor that the preparation starts must count too, from when the command begins.
        Object.assign(w.env, hook, { FAULT_AT: String(write) });
        const trial = await prepare(write);
        for (const disk of disks) disk.sync();
        writeFileSync(log, '');
        const { program = SANDY, args, cwd, env } = trial;
        const victim = w.spawnProgram([...program, ...args], { cwd, env, input: '' });
        let isDone = false;
        victim.done
          .then(({ code }) => code === 0 && !existsSync(`${log}.stopped`) && trial.settled?.())
          .catch(() => undefined)
          .then(() => {
            isDone = true;
          });
        await until(() => isDone || existsSync(`${log}.stopped`), { timeoutMs: 120_000 });
        hasEnded = !existsSync(`${log}.stopped`);
        writeFileSync(`${log}.stopped`, '');
        doing = hasEnded ? 'after the end' : `write ${write}, ${readOrEmpty(log).trim().split('\n').at(-1)}`;
        write += stride;
        await fault.strike(scene, disks);
        tally.faults++;
        writeFileSync(`${log}.go`, '');
        const result = await victim.done;
        doing += `\nIt exited ${result.code}: ${result.stderr}`;
        fault.afterwards?.(result, disks);
        await trial.verify(result);
        await scene.expectNothingAfterGc();
      }
    } catch (error) {
      tally.failures.push(`${operation}, ${faultName}, ${doing}\n${error.stack}`);
      if (doing === 'setting up') break;
    } finally {
      await w.close();
    }
  }
  return tally;
}

/** Every process stops before any dies, so that none sees another go and records it. */
async function cutPower(scene: Scene, disks: SmallDisk[]): Promise<void> {
  const signalAll = (signal: NodeJS.Signals) => scene.processes().map((pid) => kill(pid, signal)).length;
  signalAll('SIGSTOP');
  const killAll = () => until(() => signalAll('SIGKILL') === 0);
  await Promise.all(disks.map((disk) => disk.cutPower(killAll)));
}
