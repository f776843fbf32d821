import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { lockHolder, tryLock } from '../../../src/store/lock.ts';
import { world } from '../../lab/index.ts';

const LONG_AGO = new Date(2020, 0);

test('a lock has the pid file that the bash sandy reads, and is gone after release', async () => {
  const folder = join(world().root, 'lock');
  const lock = await tryLock(folder);
  expect(readFileSync(join(folder, 'pid'), 'utf8')).toBe(`${process.pid}\n`);
  expect(await tryLock(folder)).toMatchObject({ pid: String(process.pid), alive: true });
  lock.release();
  expect(existsSync(folder)).toBe(false);
});

test('a second release leaves alone the lock that the same process has taken since', async () => {
  const folder = join(world().root, 'lock');
  const first = await tryLock(folder);
  first.release();
  await tryLock(folder);
  first.release();
  expect(lockHolder(folder)).toMatchObject({ alive: true });
});

test("of twenty callers in one process that race for a dead owner's lock, one wins", async () => {
  const folder = join(world().root, 'lock');
  mkdirSync(folder);
  symlinkSync(`${process.pid}@an-earlier-boot`, join(folder, 'owner.0'));
  const results = await Promise.all(Array.from({ length: 20 }, () => tryLock(folder)));
  expect(results.filter((result) => 'release' in result)).toHaveLength(1);
});

test("a bash sandy's lock holds while its process lives, and not for a process that reuses the pid", async () => {
  const w = world();
  const pidFile = w.write('lock/pid', `${w.spawnProgram(['sleep', '30']).pid}\n`);
  expect(await tryLock(join(w.home, 'lock'))).toMatchObject({ alive: true });
  utimesSync(pidFile, LONG_AGO, LONG_AGO);
  expect(await tryLock(join(w.home, 'lock'))).toHaveProperty('release');
});

test('a lock that names no process is left for the user, but an empty folder is taken over', async () => {
  const w = world();
  const [garbled, empty] = [join(w.home, 'garbled'), join(w.home, 'empty')];
  w.write('garbled/pid', 'oops\n');
  mkdirSync(empty);
  for (const folder of [garbled, empty]) utimesSync(folder, LONG_AGO, LONG_AGO);
  await expect(tryLock(garbled)).rejects.toThrow('names no process');
  expect(lockHolder(garbled)).toEqual({ pid: 'oops', alive: undefined });
  expect(await tryLock(empty)).toHaveProperty('release');
});

test("of processes that race for a dead owner's lock, one wins", async () => {
  const w = world();
  const folder = join(w.root, 'lock');
  mkdirSync(folder);
  symlinkSync(`${process.pid}@an-earlier-boot`, join(folder, 'owner.0'));
  const contents = `import { tryLock } from '../../../src/store/lock.ts';
    process.on('message', async () => process.send('release' in (await tryLock(process.argv[2]))));
    process.send('ready');`;
  const outfile = join(w.root, 'racer.cjs');
  buildSync({ stdin: { contents, resolveDir: import.meta.dirname }, bundle: true, platform: 'node', outfile });
  const racers = Array.from({ length: 8 }, () =>
    spawn(process.execPath, [outfile, folder], { env: {}, stdio: ['ignore', 2, 2, 'ipc'] }),
  );
  w.defer(() => racers.map((racer) => racer.kill()));
  await Promise.all(racers.map((racer) => once(racer, 'message')));
  const won = await Promise.all(racers.map((racer) => racer.send('go') && once(racer, 'message')));
  expect(won.flat().filter(Boolean)).toHaveLength(1);
});

test('a file in the place of a lock is named, not waited on', async () => {
  const file = world().write('lock', '');
  await expect(tryLock(file)).rejects.toThrow('is not a folder');
  expect(existsSync(file)).toBe(true);
});
