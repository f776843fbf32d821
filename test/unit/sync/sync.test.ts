// Two directories on this disk stand in for the host's copy and the pod's.
import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withoutOutput } from '../../../src/guest/sidecar/output.ts';
import { encodeFrame } from '../../../src/link/frames.ts';
import { parseListing } from '../../../src/sync/listing.ts';
import { receiveChanges } from '../../../src/sync/receive.ts';
import { scan } from '../../../src/sync/scan.ts';
import { type Pair, synchronise } from '../../../src/sync/synchronise.ts';
import { sendChanges, TRANSFER_FRAMES } from '../../../src/sync/transfer.ts';
import { type World, world } from '../../lab/index.ts';

const listing = (root: string) => scan(root, { cache: new Map() });

function twins(w: World) {
  const root = mkdtempSync(join(w.root, 'twins-'));
  const [host, pod] = ['host', 'pod'].map((name) => join(root, name));
  for (const folder of [host, pod]) mkdirSync(folder);
  const pair: Pair = {
    ...{ root: host, base: new Map(), cache: new Map(), draft: join(root, 'draft'), maxBytes: 1 << 20 },
    twin: {
      list: () => listing(pod),
      read: async (changes) => sendChanges(pod, changes),
      async write(transfer) {
        const rows = [];
        const rules = { syncsEachFile: false, maxBytes: Infinity, accepts: () => true };
        await receiveChanges(transfer, {
          ...rules,
          root: pod,
          draft: join(root, 'pod-draft'),
          didChange: (...row) => rows.push(row),
        });
        return rows;
      },
    },
  };
  return { root, host, pod, pair };
}

/** An account of a tree that owes nothing to the code under test. */
function describeTree(root: string): string {
  const script = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; find . -type f -exec sha1sum {} + | sort";
  return execFileSync('sh', ['-c', script], { cwd: root, encoding: 'latin1' });
}

const name = fc.constantFrom('a', 'b', 'with space', 'é');
const edit = fc.record({
  path: fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => names.join('/')),
  action: fc.constantFrom('file', 'file', 'script', 'folder', 'link', 'remove'),
  text: fc.constantFrom('', 'one', 'two'),
});

function carryOut(root: string, { path, action, text }) {
  const target = join(root, path);
  try {
    mkdirSync(dirname(target), { recursive: true });
  } catch {
    return; // a file or a link is in the way
  }
  rmSync(target, { recursive: true, force: true });
  if (action === 'folder') mkdirSync(target, { mode: 0o750 });
  else if (action === 'link') symlinkSync(`/nonexistent/${text}`, target);
  else if (action !== 'remove') writeFileSync(target, text, { mode: action === 'script' ? 0o755 : 0o600 });
}

test('whichever side has changed, both end with its tree, also after a transfer that was cut', async () => {
  const w = world();
  const round = fc.record({
    side: fc.constantFrom('host', 'pod'),
    edits: fc.array(edit, { maxLength: 8 }),
    cutAt: fc.option(fc.nat(6)),
  });
  const property = fc.asyncProperty(fc.array(round, { minLength: 1, maxLength: 4 }), async (rounds) => {
    const { pair, ...roots } = twins(w);
    for (const { side, edits, cutAt } of rounds) {
      for (const one of edits) carryOut(roots[side], one);
      const expected = describeTree(roots[side]);
      const cut = async function* (frames) {
        let count = 0;
        for await (const frame of frames) {
          if (count++ === cutAt) throw new Error('cut');
          yield frame;
        }
      };
      const { list, read, write } = pair.twin;
      const twin = { list, read: async (changes) => cut(await read(changes)), write: (frames) => write(cut(frames)) };
      await synchronise({ ...pair, twin }).catch((error) => expect(error.message).toBe('cut'));
      expect(await synchronise(pair)).toEqual([]);
      expect([describeTree(roots.host), describeTree(roots.pod)]).toEqual([expected, expected]);
    }
  });
  await fc.assert(property, { seed: 22, numRuns: 60 });
});

test("where both sides have changed a file the agent's version stays, and the other changes cross", async () => {
  const w = world();
  const { host, pod, pair } = twins(w);
  for (const file of ['both', 'mine', 'gone']) w.write(join(host, file), 'base');
  await synchronise(pair);
  for (const file of ['both', 'mine']) w.write(join(host, file), 'host');
  rmSync(join(host, 'gone'));
  for (const file of ['both', 'gone']) w.write(join(pod, file), 'pod');
  await synchronise(pair);
  for (const root of [host, pod])
    expect(['both', 'mine', 'gone'].map((file) => readFileSync(join(root, file), 'utf8'))).toEqual([
      'pod',
      'host',
      'pod',
    ]);
});

test('an edit that keeps the size and the time is seen, and times and names that are not UTF-8 cross', async () => {
  const w = world();
  const { host, pod, pair } = twins(w);
  const odd = (root: string) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from([0xff, 0x41])]);
  for (const text of ['one', 'two']) {
    writeFileSync(odd(pod), text);
    utimesSync(odd(pod), 1e9, 1e9);
    await synchronise(pair);
    expect([readFileSync(odd(host), 'utf8'), statSync(odd(host)).mtimeMs]).toEqual([text, 1e12]);
  }
});

test('a directory that the host has removed stays where the pod keeps something unlisted in it', async () => {
  const w = world();
  const { host, pod, pair } = twins(w);
  w.write(join(host, 'lib/file'), '');
  await synchronise(pair);
  execFileSync('mkfifo', [join(pod, 'lib/fifo')]);
  rmSync(join(host, 'lib'), { recursive: true });
  expect(await synchronise(pair, { isTwinUnchanged: true })).toEqual([]);
  expect(await synchronise(pair)).toEqual([]);
  expect([host, pod].map((root) => readdirSync(join(root, 'lib')))).toEqual([[], ['fifo']]);
});

test('past the cap the largest files stay behind and are named, and none is taken for deleted', async () => {
  const w = world();
  const { host, pod, pair } = twins(w);
  for (const file of ['grows', 'small']) w.write(join(pod, file), 'before');
  await synchronise(pair);
  w.write(join(pod, 'grows'), 'x'.repeat(2 << 20));
  w.write(join(pod, 'small'), 'after');
  expect(await synchronise(pair)).toEqual(['grows']);
  expect(['grows', 'small'].map((file) => readFileSync(join(host, file), 'utf8'))).toEqual(['before', 'after']);
  expect(statSync(join(pod, 'grows')).size).toBe(2 << 20);
});

test('a huge sparse file is not read', async () => {
  const root = world().workspace('app', { files: { small: 'read' } });
  execFileSync('truncate', ['-s', '1T', join(root, 'disk.img')]);
  const found = await scan(root, { cache: new Map(), maxBytes: 1 << 20 });
  expect([...found.values()]).toEqual(['unreadable', expect.stringMatching(/^file \d+ 4 /)]);
});

test('a hostile pod writes nothing outside the copy, nothing unasked and nothing past the cap', async () => {
  const w = world();
  const { root, host, pair } = twins(w);
  const outside = join(root, 'outside');
  mkdirSync(outside);
  const frame = (kind, payload = '') =>
    encodeFrame(TRANSFER_FRAMES, kind, typeof payload === 'string' ? payload : JSON.stringify(payload));
  const file = (path: string, text = 'x') => [
    frame('header', { kind: 'file', path, mode: 0o6755, mtimeMs: 0 }),
    frame('data', text),
    frame('end'),
  ];
  const offer = (paths: string[], frames: Buffer[]) => {
    const list = async () => new Map(paths.map((path) => [path, `file 755 1 ${'A'.repeat(22)}`]));
    return synchronise({ ...pair, base: new Map(), twin: { list, read: async () => frames, write: async () => [] } });
  };
  const link = frame('header', { kind: 'link', path: 'link', base64: btoa(outside) });

  await offer(['link', 'link/planted', 'fine'], [link, ...file('link/planted'), ...file('unasked'), ...file('fine')]);
  await expect(offer(['up'], file('../outside/up'))).rejects.toThrow('malformed');
  await expect(
    offer(['big'], [...file('big', 'x'.repeat(1 << 20)).slice(0, 2), ...file('big').slice(1)]),
  ).rejects.toThrow('larger');
  expect([readdirSync(outside), readdirSync(host)]).toEqual([[], ['fine', 'link']]);
  expect(statSync(join(host, 'fine')).mode & 0o7777).toBe(0o755);
  for (const path of ['', '/etc', 'a//b', 'a/../b', '.', 'a/', 'a\0'])
    expect(() => parseListing([[path, 'folder 755']]), path).toThrow('malformed');
  expect(parseListing([['..a/.b', 'folder 755']]).size).toBe(1);
});

test('a root that is gone is an error, and does not empty the other side', async () => {
  const w = world();
  const { host, pod, pair } = twins(w);
  w.write(join(host, 'work'), 'kept');
  await synchronise(pair);
  rmSync(host, { recursive: true });
  await expect(synchronise(pair)).rejects.toThrow('cannot be read');
  expect(existsSync(join(pod, 'work'))).toBe(true);
});

test('only output that git ignores and does not track stays on the claim, and no program of the repository runs', async () => {
  const w = world();
  const files = ['node_modules/x', 'dist/x', 'build/x', 'vendor/x', 'out/x', 'lib/target/x', 'lib/dist/x', 'ignored/x'];
  const root = w.workspace('app', { git: true, files: { '.gitignore': 'dist\nvendor\nout\nignored\n' } });
  for (const path of files) w.write(join(root, path), '');
  w.git(root, 'add', '-f', 'vendor');
  w.workspace('app/lib', { git: true, files: { '.gitignore': 'target\n' } });
  w.git(root, 'config', 'core.fsmonitor', `touch ${w.home}/ran`);
  const found = await scan(root, { cache: new Map(), enters: withoutOutput(root, ['out'], join(w.root, 'excludes')) });
  expect(files.filter((path) => !found.has(path))).toEqual(['node_modules/x', 'dist/x', 'lib/target/x']);
  expect(existsSync(join(w.home, 'ran'))).toBe(false);
});
