import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { ENGINES, leftovers, NATIVE, on, until, world } from '../../lab/index.ts';
import { all, LIBRARY, library, SandyError } from './kit.ts';

test.for(ENGINES)('on $name a handle runs commands, tells of them, and leaves nothing', async (setup) => {
  const w = on(setup, world());
  const workspace = w.workspace('app');
  const { sandy, open } = library(w);
  const box = await open({ workspace });
  const events = all(box.events());
  expect(box).toMatchObject({ workspace, engine: setup.engine, agents: ['claude'], joined: false });
  expect(inspect([box, sandy], { depth: 9, showHidden: true })).not.toContain('host-key');

  expect(await box.exec(['sh', '-c', 'cat; pwd; echo é >&2; exit 3'], { input: 'in\n' })).toEqual({
    status: 3,
    stdout: `in\n${workspace}\n`,
    stderr: 'é\n',
  });
  expect(await sandy.list()).toMatchObject([{ id: box.id, workspace, state: 'foreground' }]);
  await box.close();

  expect((await events).map(({ type }) => type)).toEqual([
    'egress-mode',
    'ready',
    'command-started',
    'command-ended',
    'ended',
  ]);
  expect(await leftovers(w)).toEqual([]);
  await expect(box.exec(['true'])).rejects.toMatchObject({ code: 'sandbox_ended' });
});

test('streams carry any bytes, a signal or an abort ends a command, and output has a cap', async () => {
  const w = on(NATIVE, world());
  const workspace = w.workspace('app');
  const box = await library(w).open({ workspace });
  const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');
  const bytes = randomBytes(20 << 20);
  const cat = await box.spawn(['cat']);
  cat.stdin.end(bytes);
  expect(digest(await buffer(cat.stdout))).toBe(digest(bytes));
  expect(await cat.status).toBe(0);
  expect((await box.exec(['true'], { input: bytes })).status).toBe(0);
  expect((await box.exec(['no-such-program'])).status).toBe(127);

  expect((await box.exec(['pwd'], { cwd: '..' })).stdout).toBe(`${w.home}\n`);
  expect(await box.exec(['touch', 'stray'], { cwd: 'missing' })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('missing'),
  });
  await expect(box.exec(['echo', 'x'.repeat(200_000)])).rejects.toMatchObject({ code: 'invalid_argument' });
  await expect(box.exec(['echo', ...Array(11).fill('x'.repeat(100_000))])).rejects.toThrow('is too long');
  await expect(box.prompt('go', { continue: '--flag' })).rejects.toMatchObject({ code: 'invalid_argument' });
  const deaf = await box.spawn(['sleep', '0.1']);
  expect(await new Promise((done) => deaf.stdin.write(bytes, done))).toMatchObject({ code: 'EPIPE' });

  const sleeper = await box.spawn(['sh', '-c', 'echo up; exec sleep 600']);
  await once(sleeper.stdout, 'data');
  sleeper.kill();
  expect(await sleeper.status).toBe(143);

  const abort = new AbortController();
  const aborted = box.exec(['sh', '-c', 'trap "touch hung-up; exit" HUP; touch up; while :; do sleep 0.1; done'], {
    signal: abort.signal,
  });
  await until(() => existsSync(join(workspace, 'up')));
  abort.abort(new Error('enough'));
  await expect(aborted).rejects.toThrow('enough');
  await until(() => existsSync(join(workspace, 'hung-up')));

  await expect(box.exec(['yes'], { maxOutputBytes: 1 << 20 })).rejects.toMatchObject({ code: 'limit_exceeded' });
  const unread = await box.spawn(['yes']);
  await box.close();
  await expect(unread.status).rejects.toMatchObject({ code: 'sandbox_ended' });
  expect(await leftovers(w)).toEqual([]);
});

test('handles share a sandbox until the last one closes, and none joins under other settings than it asked for', async () => {
  const w = on(NATIVE, world());
  const workspace = w.workspace('app');
  const { open } = library(w);
  const boxes = await Promise.all([open({ workspace }), open({ workspace, settings: { SANDY_EGRESS_STRICT: false } })]);
  const [owner, guest] = boxes.sort((a, b) => a.joined - b.joined);
  expect([owner.joined, guest.joined]).toEqual([false, true]);
  for (const other of [
    { settings: { SANDY_EGRESS_STRICT: true } },
    { settings: { ANTHROPIC_API_KEY: 'sk-ant-another' } },
    { agent: 'codex' },
  ])
    await expect(open({ workspace, ...other })).rejects.toMatchObject({ code: 'sandbox_busy' });

  const withEnv = (env) => library(w, { env: { ...w.env, ...env } }).open({ workspace });
  await expect(withEnv({ SANDY_EGRESS_STRICT: '1' })).rejects.toMatchObject({ code: 'sandbox_busy' });
  const otherKey = await withEnv({ ANTHROPIC_API_KEY: 'sk-ant-another' });
  expect([guest.warnings, otherKey.warnings]).toEqual([
    [],
    [expect.stringMatching(/own values of: ANTHROPIC_API_KEY\.$/)],
  ]);
  await otherKey.close();

  await owner.exec(['touch', '/tmp/mark']);
  await owner.close();
  expect((await guest.exec(['ls', '/tmp/mark'])).status).toBe(0);
  expect((await w.sandy(['--exec', 'ls', '/tmp/mark'], { cwd: workspace })).code).toBe(0);
  await guest.close();
  expect(await leftovers(w)).toEqual([]);
});

test('with no callback, or any answer but yes, nothing loosens; a yes is kept', async () => {
  const w = on(NATIVE, world());
  const workspace = w.workspace('app', { files: { '.sandy/config': 'SANDY_EXTRA_ENV=PRIVATE\n' } });
  w.env.PRIVATE = 'mine';
  const { open } = library(w, {
    onLog: () => {
      throw new Error('a faulty logger');
    },
  });
  const seen = async (approve?) => {
    const box = await open({ workspace, approve });
    const { stdout } = await box.exec(['sh', '-c', 'echo "[$PRIVATE]"; cat link/file; touch link/new']);
    await box.close();
    return stdout;
  };
  expect([await seen(), await seen(() => 'no')]).toEqual(['[]\n', '[]\n']);

  const unapproved = await open({ workspace });
  expect(unapproved.warnings).toEqual([expect.stringContaining('are ignored: SANDY_EXTRA_ENV')]);
  await unapproved.close();

  const outside = w.workspace('outside', { files: { file: 'linked' } });
  symlinkSync(outside, join(workspace, 'link'));
  await expect(seen()).rejects.toMatchObject({ code: 'approval_required' });
  const abort = new AbortController();
  const late = () =>
    new Promise((answer) => {
      abort.abort(new Error('too late'));
      setImmediate(answer, true);
    });
  await expect(open({ workspace, approve: late, signal: abort.signal })).rejects.toThrow('too late');
  await expect(seen(() => Promise.reject(new Error('no dialog')))).rejects.toThrow(
    'The approve callback failed: no dialog',
  );
  const asked = [];
  const approve = async (request) => asked.push(request) && (request.allowsReadOnly ? 'read' : true);
  expect([await seen(approve), await seen()]).toEqual(['[mine]\nlinked', '[mine]\nlinked']);
  expect(asked).toMatchObject([
    { kind: 'settings', workspace, details: [expect.any(String), 'SANDY_EXTRA_ENV=PRIVATE'] },
    { kind: 'symlinks' },
  ]);
  expect(readdirSync(outside)).toEqual(['file']);
});

test('a refused host can be allowed, and a port published', async () => {
  const w = on(NATIVE, world());
  await w.host('other.example.com').serve((_, response) => response.end('other'));
  const box = await library(w).open({ workspace: w.workspace('app'), settings: { SANDY_EGRESS_STRICT: true } });
  const fetchInside = async () => (await box.exec(['curl', '-s', 'http://other.example.com'])).stdout;
  expect(await fetchInside()).toContain('sandy refused');
  await expect(box.allow('not a host')).rejects.toMatchObject({ code: 'invalid_argument' });
  await box.allow('other.example.com');
  expect(await fetchInside()).toBe('other');
  expect(await box.egress()).toMatchObject([{ host: 'other.example.com', refused: 1, connections: 1 }]);

  const server = await box.spawn([
    'node',
    '-e',
    "http.createServer((_, it) => it.end('inside')).listen(8123, () => console.log('up'))",
  ]);
  await once(server.stdout, 'data');
  await box.publish(8123, { hostPort: 18123 });
  expect(await (await fetch('http://127.0.0.1:18123')).text()).toBe('inside');
  await expect(box.publish(8124, { hostPort: 18123 })).rejects.toMatchObject({ code: 'port_in_use' });
});

test('what the guards report at exit arrives as events, before the last one', async () => {
  const w = on(NATIVE, world());
  const workspace = w.workspace('app', { git: true, files: { '.claude/commands/go.md': 'mine' } });
  const box = await library(w).open({ workspace });
  const events = box.events();
  await box.exec(['sh', '-c', 'echo changed >.claude/commands/go.md']);
  await box.close();
  expect((await all(events)).slice(-2)).toMatchObject([
    { type: 'warning', source: 'git', text: expect.stringContaining('commands/go.md') },
    { type: 'ended' },
  ]);
});

test('when the sandbox ends by itself, its handle says why and never reaches a later one', async () => {
  const w = on(NATIVE, world());
  const workspace = w.workspace('app');
  const { open } = library(w);
  const box = await open({ workspace });
  const events = box.events();
  await events.next();
  renameSync(workspace, `${workspace}-moved`);
  expect((await all(events)).at(-1)).toMatchObject({ type: 'ended', reason: expect.stringContaining('app-moved') });

  const later = await open({ workspace: w.workspace('app') });
  await expect(box.exec(['touch', 'stray'])).rejects.toMatchObject({ code: 'sandbox_ended' });
  expect((await later.exec(['ls'])).stdout).toBe('');
});

test('a background sandbox outlives the program that started it, and stores none of its keys', async () => {
  const w = on(NATIVE, world());
  const workspace = w.workspace('app');
  const model = await w.model(() => ({ text: 'Beside the pane.' }));
  const options = { workspace, settings: { ANTHROPIC_API_KEY: 'sk-ant-from-the-options', SANDY_EGRESS_STRICT: true } };
  const script = `new (require(process.argv[1]).Sandy)({ env: process.env }).start(${JSON.stringify(options)}).then(console.log)`;
  w.defer(() => w.sandy(['--stop'], { cwd: workspace }));
  expect(await w.run([process.execPath, '-e', script, LIBRARY])).toMatchObject({
    code: 0,
    stdout: 'true\n',
    stderr: '',
  });

  const { sandy, open } = library(w);
  expect(await sandy.start(options)).toBe(false);
  await expect(sandy.start({ workspace, settings: { SANDY_EGRESS_STRICT: false } })).rejects.toMatchObject({
    code: 'sandbox_busy',
  });
  const box = await open(options);
  expect((await box.prompt('go')).text).toBe('Beside the pane.');
  expect(model.requests.at(-1).headers['x-api-key']).toBe('sk-ant-from-the-options');
  const supervisor = Number(readFileSync(join(w.sandyHome, 'sandboxes', `.${box.id}.lock/pid`), 'utf8'));
  process.kill(supervisor, 'SIGSTOP');
  const signal = AbortSignal.timeout(300);
  const stalled = await Promise.allSettled([
    box.exec(['true'], { signal }),
    box.egress({ signal }),
    open({ workspace, signal }),
  ]);
  process.kill(supervisor, 'SIGCONT');
  expect(stalled.map(({ reason }) => reason?.name)).toEqual(['TimeoutError', 'TimeoutError', 'TimeoutError']);
  await box.close();
  expect((await w.run(['grep', '-rls', '-D', 'skip', 'from-the-options', w.sandyHome])).stdout).toBe('');
  expect(readFileSync(join(w.sandyHome, 'sandboxes', box.id, 'background.json'), 'utf8')).toContain(
    'SANDY_EGRESS_STRICT',
  );
  expect(await sandy.list()).toMatchObject([{ state: 'background', agents: ['claude'] }]);
  expect([await sandy.stop({ workspace }), await sandy.stop({ workspace })]).toEqual([true, false]);
});

const TWENTY = `
const { readdirSync } = require('node:fs');
const { getEventListeners } = require('node:events');
const { signal } = new AbortController();
const globals = () => JSON.stringify([process.env, process.cwd(), process.eventNames().map((it) => [it, process.listenerCount(it)]), Object.keys(globalThis)]);
const before = globals();
const sandy = new (require(process.argv[1]).Sandy)({ env: process.env });
const round = async (workspaces) => {
  const boxes = await Promise.all(workspaces.map((workspace) => sandy.open({ workspace, signal })));
  const paths = await Promise.all(boxes.map(async (box) => (await box.exec(['pwd'], { signal })).stdout.trim()));
  await Promise.all(boxes.map((box) => box.close()));
  return paths;
};
const descriptors = async () => (await new Promise((done) => setTimeout(done, 300)), readdirSync('/proc/self/fd').length);
(async () => {
  await round(process.argv.slice(2, 3));
  const first = await descriptors();
  const paths = await round(process.argv.slice(2));
  const leaked = (await descriptors()) - first;
  require('node:fs').writeFileSync('report', JSON.stringify({ paths, leaked, same: globals() === before, listeners: getEventListeners(signal, 'abort').length }));
})();`;

test('twenty sandboxes live in one process, which stays silent and unchanged, and ends by itself', async () => {
  const w = on(NATIVE, world());
  const paths = Array.from({ length: 20 }, (_, index) => w.workspace(`app${index}`));
  w.env.PATH = `${paths[0]}/bin:${w.env.PATH}`;
  expect(await w.run([process.execPath, '-e', TWENTY, LIBRARY, ...paths])).toMatchObject({
    code: 0,
    stdout: '',
    stderr: '',
  });
  expect(JSON.parse(readFileSync(join(w.home, 'report'), 'utf8'))).toEqual({
    paths,
    leaked: 0,
    same: true,
    listeners: 0,
  });
  expect(await leftovers(w)).toEqual([]);
});

test.for([
  [{ workspace: 'app' }, 'invalid_argument', /relative path/],
  [{ workspace: '/no/such' }, 'not_found', /not a folder/],
  [{ workspace: undefined }, 'invalid_argument', /workspace must be given/],
  [{ setings: {} }, 'invalid_argument', /setings is not an option/],
  [{ agent: 'cloud' }, 'invalid_setting', /no agent named "cloud"/],
  [{ settings: { SANDY_EGRESS_STRCT: true } }, 'invalid_setting', /Did you mean SANDY_EGRESS_STRICT/],
  [{ settings: { SANDY_EGRESS_STRICT: 'very' } }, 'invalid_setting', /in the option settings is not valid/],
])('open(%j) is refused, and makes no sandbox', async ([options, code, words]) => {
  const w = on(NATIVE, world());
  const error = await library(w)
    .open({ workspace: w.workspace('app'), ...options })
    .catch((it) => it);
  expect(error).toBeInstanceOf(SandyError);
  expect([error.code, `${error.message} ${error.fix}`]).toEqual([code, expect.stringMatching(words)]);
  expect(existsSync(join(w.sandyHome, 'sandboxes'))).toBe(false);
});
