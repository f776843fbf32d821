// What sandy's own processes and files use. The agents' memory and files are theirs, and are not counted.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { readOrEmpty, type Scene } from './scene.ts';

export type Sample = Record<string, number>;

/** Mail is kept until the operator archives it, so it grows with each letter. */
export const MAIL = 'mail, KB';
/** How far the last quarter's mean may lie above that of the quarter before. */
const TOLERANCE = 1.05;
const MAIL_FOLDERS = ['handoff', 'sandboxes/*/mailbox'];
const AGENTS_FOLDERS = ['claude', 'codex', 'cache', '*.claude.json'];

const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);
const proc = (pid: number, file: string) => readOrEmpty(`/proc/${pid}/${file}`);
const descriptorsOf = (pid: number) => readdirSync(`/proc/${pid}/fd`);

/** Each sample is of the same supervisors, guests and dashboard, so one that has died or restarted is an error. */
export function gaugesOf(scene: Scene, workspaces: string[]): () => Sample {
  let groups: Record<string, number[]> | undefined;
  const kilobytes = (paths: string) => {
    const { stdout } = spawnSync('sh', ['-c', `du -skc ${paths}`], { cwd: scene.w.sandyHome, encoding: 'utf8' });
    return Number(/(\d+)\s+total/.exec(stdout)?.[1]);
  };
  return () => {
    groups ??= {
      supervisors: workspaces.map((cwd) => scene.supervisorOf(cwd)),
      guests: scene.processes().filter((pid) => proc(pid, 'comm').startsWith('sandy-guest')),
      dashboard: scene.processes().filter((pid) => /^[^\0]*node\0[^\0]*\0--top\0$/.test(proc(pid, 'cmdline'))),
    };
    assert.deepEqual(
      Object.values(groups).map(({ length }) => length),
      [workspaces.length, workspaces.length, 1],
    );
    const pids = Object.values(groups).flat();
    const resident = (pid: number) => Number(/VmRSS:\s+(\d+)/.exec(proc(pid, 'status'))?.[1]) / 1024;
    const watches = (pid: number) =>
      sum(descriptorsOf(pid).map((fd) => proc(pid, `fdinfo/${fd}`).split('inotify wd:').length - 1));
    const others = [...AGENTS_FOLDERS, 'mailbox', 'handoff', 'guest', 'checkpoints'].map((it) => `--exclude='${it}'`);
    return {
      ...Object.fromEntries(
        Object.entries(groups).map(([name, its]) => [`${name}, MB`, Math.round(sum(its.map(resident)))]),
      ),
      descriptors: sum(pids.map((pid) => descriptorsOf(pid).length)),
      watches: sum(pids.map(watches)),
      'checkpoints, KB': kilobytes('checkpoints'),
      'logs and records, KB': kilobytes(`${others.join(' ')} .`),
      [MAIL]: kilobytes(MAIL_FOLDERS.join(' ')),
    };
  };
}

/** For each gauge, its mean in the last quarter of the samples and in the quarter before. */
export function lastQuarters(samples: Sample[]): { name: string; before: number; last: number; isLevel: boolean }[] {
  const size = Math.floor(samples.length / 4);
  const mean = (part: Sample[], name: string) => sum(part.map((sample) => sample[name])) / size;
  return Object.keys(samples[0]).map((name) => {
    const [before, last] = [mean(samples.slice(-2 * size, -size), name), mean(samples.slice(-size), name)];
    return { name, before, last, isLevel: last <= before * TOLERANCE };
  });
}
