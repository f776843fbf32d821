// Disks with the faults of real ones. Each is mounted for one test.
import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, renameSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from './until.ts';
import type { World } from './world.ts';

/** Makes a directory one that ignores case. Docker gets a mount of its own, as its virtual machine has on a Mac. */
export async function caselessDisk(w: World, path: string): Promise<void> {
  const store = mkdtempSync(join(w.root, 'caseless-'));
  mkdirSync(path, { recursive: true });
  const viewers = [String(process.pid)];
  if (w.env.SANDY_ENGINE === 'docker') viewers.push(readFileSync(`${process.env.SANDY_LAB}/docker.pid`, 'utf8').trim());
  for (const pid of viewers) {
    const enter = ['--mount', '--target', pid];
    const server = spawn(
      'nsenter',
      [...enter, '/usr/bin/python3', join(import.meta.dirname, 'caseless-disk.py'), store, path],
      { stdio: 'inherit' },
    );
    w.defer(() => {
      execFileSync('nsenter', [...enter, 'umount', '--lazy', path]);
      server.kill('SIGKILL');
    });
    await until(() => readFileSync(`/proc/${pid}/mountinfo`, 'utf8').includes(` ${path.replaceAll(' ', '\\040')} `));
  }
}

export interface SmallDisk {
  /** Leaves what was on the disk at this instant, without what was only in memory. `kill` ends its users. */
  cutPower(kill: () => Promise<unknown>): Promise<void>;
  /** Writes out all that is in memory. */
  sync(): void;
  /** Writes out names and sizes, and no content that is only in memory, as ext4 does every few seconds. */
  commitJournal(): void;
  /** Takes every free block, until `free`. */
  fill(): void;
  free(): void;
}

/** Puts a directory on an ext4 of its own, with what it holds. Only the native engine sees it. */
export function smallDisk(w: World, path: string, megabytes: number): SmallDisk {
  const image = join(mkdtempSync(join(w.root, 'disk-')), 'image');
  mkdirSync(path, { recursive: true });
  writeFileSync(image, '');
  truncateSync(image, megabytes << 20);
  execFileSync('/usr/sbin/mkfs.ext4', [
    '-q',
    '-m',
    '0',
    '-b',
    '4096',
    '-I',
    '256',
    '-E',
    'lazy_itable_init=0',
    '-d',
    path,
    image,
  ]);
  const mount = (file: string) => execFileSync('mount', ['-o', 'loop,commit=600', file, path]);
  const unmount = () => execFileSync('umount', ['--lazy', path]);
  mount(image);
  w.defer(unmount);
  const filler = join(path, 'lost+found/filler');
  const sh = (script: string) => void execFileSync('sh', ['-c', script, filler], { stdio: 'pipe' });
  return {
    async cutPower(kill) {
      execFileSync('cp', ['--sparse=always', image, `${image}.cut`]);
      await kill();
      unmount();
      renameSync(`${image}.cut`, image);
      mount(image);
    },
    sync: () => sh('sync --file-system "$(dirname "$0")"'),
    commitJournal: () => sh(': >"$0" && sync "$0" && rm "$0"'),
    fill: () =>
      sh(
        `fallocate -l ${megabytes}M "$0"; cat /dev/zero >>"$0"; for n in $(seq 64); do echo >"$0.$n" || break; done; true`,
      ),
    free: () => sh('rm -f "$0"*'),
  };
}
