// A look-up from the root starts where the last one ended. That may change no answer.
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import * as untrusted from '../../../src/untrusted/index.ts';

function scratch() {
  const base = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'sandy-shortcuts-')));
  onTestFinished(() => fs.rmSync(base, { recursive: true, force: true }));
  return base;
}

const path = fc
  .array(fc.constantFrom('a', 'b', 'a (deleted)'), { minLength: 1, maxLength: 3 })
  .map((it) => it.join('/'));
const change = fc.tuple(fc.constantFrom('folder', 'file', 'link', 'move', 'move and link', 'remove'), path, path);

function apply(root, [kind, from, to]) {
  const [source, target] = [join(root, from), join(root, to)];
  try {
    if (kind === 'folder') fs.mkdirSync(source, { recursive: true });
    if (kind === 'file') fs.writeFileSync(source, to);
    if (kind.startsWith('move')) fs.renameSync(source, target);
    if (kind.endsWith('link')) fs.symlinkSync(target, source);
    if (kind === 'remove') fs.rmSync(source, { recursive: true });
  } catch {
    // Many random changes are impossible.
  }
}

/** A walk from any other root than `/` takes no shortcut. */
function inodeByFullWalk(root, name) {
  try {
    return untrusted.statEntry(root, name)?.ino;
  } catch (error) {
    if (!(error instanceof untrusted.UntrustedPathError)) throw error;
  }
}

test('between any changes, a look-up from the root finds what a full walk finds', () => {
  const base = scratch();
  const property = fc.property(
    path,
    fc.array(fc.tuple(change, path), { maxLength: 30, size: 'max' }),
    (watched, steps) => {
      const root = fs.mkdtempSync(join(base, 'run-'));
      fs.mkdirSync(join(root, watched), { recursive: true });
      for (const [step, other] of steps) {
        apply(root, step);
        for (const name of [watched, other, watched]) {
          expect(untrusted.statAt(join(root, name))?.ino).toBe(inodeByFullWalk(root, name));
          expect(untrusted.follow('/', join(root, name))).toEqual(
            untrusted.follow('/', relative('/', join(root, name))),
          );
        }
      }
    },
  );
  fc.assert(property, { seed: 23, numRuns: 150 });
});

test('a directory that was swapped for a symlink or deleted since the last look-up is not used again', () => {
  const root = scratch();
  for (const name of ['a', 'b (deleted)']) {
    fs.mkdirSync(join(root, name));
    fs.writeFileSync(join(root, name, 'file'), 'old');
  }
  expect(untrusted.textAt(join(root, 'a/file'))).toBe('old');
  fs.renameSync(join(root, 'a'), join(root, 'moved'));
  fs.symlinkSync('moved', join(root, 'a'));
  expect(untrusted.textAt(join(root, 'a/file'))).toBeUndefined();

  expect(untrusted.textAt(join(root, 'b (deleted)/file'))).toBe('old');
  fs.renameSync(join(root, 'b (deleted)'), join(root, 'b'));
  fs.rmSync(join(root, 'b'), { recursive: true });
  fs.mkdirSync(join(root, 'b (deleted)'));
  fs.writeFileSync(join(root, 'b (deleted)/file'), 'new');
  expect(untrusted.textAt(join(root, 'b (deleted)/file'))).toBe('new');
});

test.runIf(process.platform === 'linux')(
  'a deep path holds few descriptors, and none past the next event',
  async () => {
    const deep = join(scratch(), 'd/'.repeat(200));
    fs.mkdirSync(deep, { recursive: true });
    const open = () => fs.readdirSync('/proc/self/fd').length;
    const before = open();

    expect(untrusted.entriesAt(deep)).toEqual([]);
    expect(open() - before).toBeLessThanOrEqual(32);
    await Promise.resolve();
    expect(open()).toBe(before);
  },
);
