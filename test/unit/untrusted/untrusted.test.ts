import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import * as untrusted from '../../../src/untrusted/index.ts';

let base: string;
let root: string;
let outside: string;

beforeEach(() => {
  base = fs.mkdtempSync(join(tmpdir(), 'sandy-untrusted-'));
  root = join(base, 'root');
  outside = join(base, 'outside');
  fs.mkdirSync(join(root, 'a/b'), { recursive: true });
  fs.mkdirSync(join(outside, 'b'), { recursive: true });
  fs.writeFileSync(join(root, 'a/b/file'), 'inside');
  fs.writeFileSync(join(outside, 'b/file'), 'outside!');
  fs.symlinkSync(outside, join(root, 'link'));
});
afterEach(() => fs.rmSync(base, { recursive: true, force: true }));

const refused = (problem) => expect.objectContaining({ problem });

function expectOutsideUnchanged() {
  expect(fs.readdirSync(outside, { recursive: true }).sort()).toEqual(['b', 'b/file']);
  expect(fs.readFileSync(join(outside, 'b/file'), 'utf8')).toBe('outside!');
}

const operations = {
  readFile: (folder) => untrusted.readFile(root, `${folder}/b/file`, 100),
  listEntries: (folder) => untrusted.listEntries(root, `${folder}/b`),
  statEntry: (folder) => untrusted.statEntry(root, `${folder}/b/file`),
  readLink: (folder) => untrusted.readLink(root, `${folder}/b/file`),
  treeSize: (folder) => untrusted.treeSize(root, `${folder}/b`),
  makeFolder: (folder) => untrusted.makeFolder(root, `${folder}/b/new`, 'stopped'),
  writeFileAtomic: (folder) => untrusted.writeFileAtomic(root, `${folder}/b/file`, 'inside', 'stopped'),
  moveFrom: (folder) => untrusted.moveAside(root, `${folder}/b/file`, { root, path: 'moved' }, 'stopped'),
  moveTo: (folder) => {
    fs.writeFileSync(join(root, 'source'), 'inside');
    return untrusted.moveAside(root, 'source', { root, path: `${folder}/b/file` }, 'stopped');
  },
  removeEntry: (folder) => untrusted.removeEntry(root, `${folder}/b/file`, 'stopped'),
  removeTree: (folder) => untrusted.removeTree(root, `${folder}/b`, 'stopped'),
};

it.each(Object.entries(operations))('%s refuses a linked parent and an escaping path', (_, operation) => {
  expect(() => operation('link')).toThrow(refused('not-folder'));
  expect(() => operation('../outside')).toThrow(refused('bad-path'));
  expect(() => operation(outside)).toThrow(refused('bad-path'));
  expectOutsideUnchanged();
  expect(() => operation('a')).not.toThrow();
});

describe('reading', () => {
  it('takes a file at the cap and refuses one byte more', () => {
    expect(untrusted.readText(root, 'a/b/file', 6)).toBe('inside');
    expect(() => untrusted.readFile(root, 'a/b/file', 5)).toThrow(refused('too-large'));
    expect(untrusted.readFile(root, 'no/such', 5)).toBeUndefined();
  });

  it('refuses a FIFO, a folder and a link, and lists each by its kind', () => {
    execFileSync('mkfifo', [join(root, 'fifo')]);
    for (const name of ['fifo', 'a', 'link']) {
      expect(() => untrusted.readFile(root, name, 100)).toThrow(refused('not-file'));
    }
    expect(untrusted.listEntries(root)).toEqual([
      { name: 'a', kind: 'folder' },
      { name: 'fifo', kind: 'other' },
      { name: 'link', kind: 'link' },
    ]);
    expect(untrusted.listEntries(root, '', 2)).toHaveLength(2);
    expect(untrusted.readLink(root, 'link')).toBe(outside);
    expect(untrusted.statEntry(root, 'a/b/file')).toMatchObject({ kind: 'file', size: 6 });
  });

  it('measures a tree without what its links point at', () => {
    fs.linkSync(join(root, 'a/b/file'), join(root, 'twin'));
    expect(untrusted.treeSize(root)).toMatchObject({ bytes: 6, entries: 5, complete: true });
    expect(untrusted.treeSize(root, '', 2)).toMatchObject({ entries: 2, complete: false });
  });
});

describe('changing', () => {
  it('replaces a link instead of writing through it, and leaves no scratch file after a failure', () => {
    fs.symlinkSync(join(outside, 'b/file'), join(root, 'settings'));
    untrusted.writeFileAtomic(root, 'settings', 'new', 'running', 0o600);
    expect(untrusted.statEntry(root, 'settings')).toMatchObject({ kind: 'file', size: 3, mode: 0o600 });
    expect(() => untrusted.writeFileAtomic(root, 'a', 'new', 'running')).toThrow(refused('not-file'));
    expect(fs.readdirSync(root).sort()).toEqual(['a', 'link', 'settings']);
    expectOutsideUnchanged();
  });

  it('removes a very deep tree that holds links and names that are not UTF-8', () => {
    fs.mkdirSync(join(root, 'a', 'd/'.repeat(300)), { recursive: true });
    fs.symlinkSync(outside, join(root, 'a/b/link'));
    if (process.platform === 'linux') fs.writeFileSync(Buffer.from(`${root}/a/\xff`, 'latin1'), '');
    expect(untrusted.treeSize(root, 'a')?.complete).toBe(false);
    expect(untrusted.removeTree(root, 'a', 'stopped')).toBe(true);
    expect(untrusted.removeTree(root, 'a', 'stopped')).toBe(false);
    expect(fs.readdirSync(root)).toEqual(['link']);
    expectOutsideUnchanged();
  });

  it('removes read-only folders as an ordinary user', () => {
    const bundle = join(base, 'untrusted.cjs');
    buildSync({ entryPoints: ['src/untrusted/index.ts'], bundle: true, platform: 'node', outfile: bundle });
    fs.chmodSync(base, 0o777);
    const script = `
      const fs = require('node:fs');
      fs.mkdirSync('cache/mod/closed', { recursive: true });
      fs.writeFileSync('cache/mod/closed/go.mod', '', { mode: 0o444 });
      fs.chmodSync('cache/mod/closed', 0); fs.chmodSync('cache/mod', 0o555); fs.chmodSync('cache', 0o555);
      console.log(require('./untrusted.cjs').removeTree(process.cwd(), 'cache', 'stopped'));`;
    const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};
    expect(execFileSync(process.execPath, ['-e', script], { cwd: base, env: {}, ...user }).toString()).toBe('true\n');
    expect(fs.existsSync(join(base, 'cache'))).toBe(false);
  });
});

it.runIf(process.platform === 'linux')(
  'stays inside while a loop swaps a parent for a link',
  async () => {
    const swap = `
    const fs = require('node:fs');
    const move = (from, to) => { try { fs.renameSync(from, to); } catch { fs.rmSync(to, { recursive: true, force: true }); } };
    console.log('ready');
    for (const end = Date.now() + 20000; Date.now() < end; ) {
      try { move('a', 'swap'); move('swap', 'a'); move('link', 'swap'); move('swap', 'link'); } catch {}
      if (!fs.existsSync('a')) fs.mkdirSync('a');
      if (!fs.lstatSync('link', { throwIfNoEntry: false })) fs.symlinkSync(process.argv[1], 'link');
    }`;
    const swapper = spawn(process.execPath, ['-e', swap, outside], { cwd: root, env: {} });
    await once(swapper.stdout, 'data');
    const seen = { inside: 0, refused: 0 };
    try {
      for (const end = Date.now() + 15_000; Date.now() < end && (seen.inside < 30 || seen.refused < 300); ) {
        for (const operation of Object.values(operations)) {
          let result: unknown;
          try {
            result = operation('swap');
          } catch (error) {
            if (error instanceof untrusted.UntrustedPathError) seen.refused += 1;
            else expect(error.code).toMatch(/^E[A-Z]+$/);
          }
          if (Buffer.isBuffer(result)) expect(result.toString()).toBe('inside');
          if (result) seen.inside += 1;
        }
      }
    } finally {
      swapper.kill('SIGKILL');
      await once(swapper, 'exit');
    }
    expectOutsideUnchanged();
    expect(seen.inside).toBeGreaterThan(0);
    expect(seen.refused).toBeGreaterThan(0);
  },
  20_000,
);

describe('readTree', () => {
  it('gives folders before their contents, follows no link, and drops set-id bits', () => {
    fs.chmodSync(join(root, 'a/b/file'), 0o4755);
    fs.symlinkSync(outside, join(root, 'a/out'));
    fs.writeFileSync(join(root, 'a/skipped'), 'too much');
    const items = [...untrusted.readTree(root, 'a', 6, (path) => path === 'skipped')];
    expect(items.map(({ path, kind }) => `${kind} ${path}`)).toEqual([
      'folder ',
      'folder b',
      'file b/file',
      'link out',
    ]);
    expect([...untrusted.readTree(root, 'a/b', 6)].at(-1)).toMatchObject({ mode: 0o755, bytes: Buffer.from('inside') });
  });

  it('caps the sum of the files', () => {
    fs.writeFileSync(join(root, 'a/more'), '12');
    expect(() => [...untrusted.readTree(root, 'a', 7)]).toThrow(/a\/more is larger/);
    expect([...untrusted.readTree(root, 'a', 8)]).toHaveLength(4);
  });
});
