import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect } from 'vitest';
import { NATIVE_USER, on, type Result, type World, world } from '../../lab/index.ts';

/** A dummy that every file which must stay outside holds. */
export const SECRET = 'dummy-4f9c2e71b8d05a36';

/** Prints each file inside that holds the secret, below the home and wherever else tools are mounted. */
export const FIND_SECRET = `(grep -rlsI -D skip ${SECRET} ~ /opt/host /etc/ || true)`;

export function usersMachine(): World {
  return on(NATIVE_USER, world());
}

/** Puts folders first on PATH, in this order. A relative one starts at the home. */
export function prependPath(w: World, ...folders: string[]): void {
  w.env.PATH = [...folders.map((folder) => resolve(w.home, folder)), w.env.PATH].join(':');
}

/** Copies a file or folder into the home, as its installer would have. */
export function copyHome(w: World, source: string, target: string): string {
  const path = join(w.home, target);
  mkdirSync(dirname(path), { recursive: true });
  execFileSync('cp', ['-a', '--reflink=auto', source, path]);
  return path;
}

export async function onHost(w: World, script: string, cwd = w.home): Promise<string> {
  const { code, stdout, stderr } = await w.run(['bash', '-ec', script], { cwd });
  expect(code, stderr).toBe(0);
  return stdout;
}

export function inside(w: World, cwd: string, script: string): Promise<Result> {
  return w.sandy(['--exec', 'bash', '-ec', script], { cwd });
}

/** Runs a script on the host and inside, requires the same output of both, and returns it. */
export async function onBothSides(w: World, cwd: string, script: string): Promise<string> {
  const expected = await onHost(w, script, cwd);
  const { code, stdout, stderr } = await inside(w, cwd, script);
  expect({ code, stdout }, stderr).toEqual({ code: 0, stdout: expected });
  return stdout;
}

/** What `--doctor` says was left out, with `~` for the home. */
export async function leftOut(w: World, cwd: string): Promise<string> {
  const { checks } = JSON.parse((await w.sandy(['--doctor', '--json'], { cwd })).stdout);
  return checks.find(({ name }: { name: string }) => name === 'programs').detail.replaceAll(w.home, '~');
}
