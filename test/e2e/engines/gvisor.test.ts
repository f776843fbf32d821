// What rests on details of Linux that gVisor does in another way: mounts, caches, file events, counters and terminals.
import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { GVISOR, type LiveSandbox, liveSandbox, on, PODMAN, sharedWorld, until, world } from '../../lab/index.ts';
import { submit } from '../agents/kit.ts';
import { AT_PROMPT, handoffOnce, handoffs, inside, noticedId } from '../handoff/kit.ts';

describe('in a live sandbox', () => {
  const w = sharedWorld({ env: { SANDY_PROCESSES: '150', SANDY_TMP_SIZE: '64m', SANDY_HIDE: 'private' } });
  const files = { '.github/workflows/ci.yml': 'on: push\n', '.envrc': 'export A=1\n', 'private/key': 'hidden\n' };
  let box: LiveSandbox;
  beforeAll(async () => {
    const cwd = w.workspace('app', { git: true, files });
    box = await liveSandbox(on(GVISOR, w), cwd, { args: ['--publish', '6110:3000'] });
  });

  test('a protected file is neither written nor emptied, no mount can be moved, and other work succeeds', async () => {
    const { stdout, stderr } = await box.sh(`echo x >.github/workflows/ci.yml; echo x >.envrc; cat private/key
      unshare -Urm true; echo done >notes && git add notes && echo worked`);
    expect(stdout).toBe('worked\n');
    expect(stderr.match(/Read-only file system/g)).toHaveLength(2);
    expect(stderr).toContain('unshare failed: Operation not permitted');
    for (const [name, text] of Object.entries(files)) expect(readFileSync(join(box.cwd, name), 'utf8')).toBe(text);
  });

  test('a file that the host makes, rewrites, replaces or removes is seen so at once', async () => {
    const path = join(box.cwd, 'shared');
    const seen = async (): Promise<string> => (await box.sh('cat shared || echo none; ls | grep -c shared')).stdout;
    expect(await seen()).toBe('none\n0\n');
    writeFileSync(path, 'one\n');
    expect(await seen()).toBe('one\n1\n');
    writeFileSync(path, 'two\n');
    expect(await seen()).toBe('two\n1\n');
    renameSync(w.write('draft', 'six\n'), path);
    expect(await seen()).toBe('six\n1\n');
    rmSync(path);
    expect(await seen()).toBe('none\n0\n');
  });

  test('names resolve, the LAN is refused, a closed port is named, and a published one answers', async () => {
    const db = w.host('db.gvisor.example.com');
    await db.serve((_, response) => response.end('web '));
    await db.listen(
      createServer((socket) => socket.end('db')),
      5432,
    );
    await w.host('nas.gvisor.example.com', 'lan').serve((_, response) => response.end('from the LAN'));
    const dial = (port: number): string =>
      `echo ${port} | python3 -c 'import socket; print(socket.create_connection(("db.gvisor.example.com", int(input()))).recv(9).decode())'`;
    expect((await box.sh(`curl -s http://db.gvisor.example.com; ${dial(5432)}`)).stdout).toBe('web db\n');
    expect((await box.sh('curl -s http://nas.gvisor.example.com')).stdout).not.toContain('from the LAN');
    expect((await box.sh(dial(25064))).stderr).toContain('sandy --allow db.gvisor.example.com:PORT');

    const source = `require('http').createServer((_, r) => r.end('inside')).listen(3000, () => console.log('up'))`;
    const server = w.spawn(['--exec', 'node', '-e', source], { cwd: box.cwd });
    await server.waitFor(/up/);
    expect((await w.run(['curl', '-s', '127.0.0.1:6110'])).stdout).toBe('inside');
    await server.stop();
  });

  test('a limit that is met is named, and the sandbox goes on', async () => {
    // It says nothing of its failure, so only the count of processes can tell.
    const fork = `perl -e 'for (1..300) { $p = fork; last unless defined $p; unless ($p) { sleep 9; exit } push @p, $p } sleep 1; kill 9, @p; 1 while wait > 0; print scalar @p; exit 1'`;
    const forked = await box.sh(fork);
    expect(Number(forked.stdout)).toSatisfy((count: number) => count > 100 && count < 150);
    expect(forked.stderr).toContain('Raise SANDY_PROCESSES');
    const filled = await box.sh('head -c 99M /dev/zero >/tmp/big; sleep 0.7; rm /tmp/big; exit 1');
    expect(filled.stderr).toContain('Raise SANDY_TMP_SIZE');
    expect(await box.sh('touch /tmp/small && exit 3')).toMatchObject({ code: 3, stderr: '' });
  });
});

test.for([GVISOR, { ...PODMAN, runtime: 'runsc' }])(
  'a sandbox that runs out of memory says so, on $engine',
  async (setup) => {
    const w = on(setup, world({ env: { SANDY_MEM: '500m' } }));
    const result = await w.sandy(['--exec', 'python3', '-c', 'b"x" * (1500 << 20)'], { cwd: w.workspace('app') });
    expect(result.code).not.toBe(0);
    expect(result.stderr).toContain('Raise SANDY_MEM');
  },
);

test('a real agent in the background gets mail, answers it, follows a resize and outlives its supervisor', async () => {
  // As root, since only then does the supervisor see which files gVisor has open.
  const w = on({ ...GVISOR, user: undefined }, world({ env: { SANDY_HANDOFF_INTERVAL: '0' } }));
  const [asker, helper] = [w.workspace('asker'), w.workspace('helper')];
  const model = await w.model((turn) => {
    const id = noticedId(turn);
    return id && !turn.afterTool ? { shell: `echo port 8042 | sandy-handoff reply ${id}` } : { text: 'All done.' };
  });
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  const started = await w.sandy(['--start'], { cwd: helper, env: { SANDY_HANDOFF_PEERS: asker } });
  expect(started.code, started.stderr).toBe(0);
  const box = await liveSandbox(w, asker, { env: { SANDY_HANDOFF_PEERS: helper } });

  const id = (await box.sh('echo which port | sandy-handoff send --to helper --topic port')).stdout.trim();
  const waiting = w.spawn(
    ['--exec', 'bash', '-c', `sandy-handoff status ${id}; sandy-handoff wait ${id} --for answered`],
    { cwd: asker },
  );
  await waiting.waitFor(/port/);
  await w.sandy(['--handoffs', '--approve', id]);
  expect(await waiting.done).toMatchObject({ code: 0 });
  const { answered_by } = await handoffOnce(w, id, (one) => one.notified_at && one.answered_at);
  expect((await box.sh(`sandy-handoff read ${answered_by} --raw`)).stdout).toContain('port 8042');
  expect(model.requests.at(-1)?.headers['x-api-key']).toBe(w.env.ANTHROPIC_API_KEY);

  // gVisor keeps a file open on the host long after the program that wrote it has ended.
  await box.sh(
    `printf -- '---\\nsandy_handoff: 1\\nto: %s\\n---\\nBy hand\\n' ${helper} >~/handoff/outbox/handoff_manual.md`,
  );
  await until(async () => (await handoffs(w)).some(({ topic, stored_at }) => topic === 'manual' && stored_at), {
    timeoutMs: 15_000,
  });

  const elsewhere = await w.sandy(['--start'], { cwd: helper, env: { SANDY_RUNTIME: 'runc' } });
  expect(elsewhere).toMatchObject({ code: 1, stderr: expect.stringContaining('is running with runsc') });
  const lock = join(w.sandyHome, 'sandboxes', `.${identifySandbox(helper).id}.lock/pid`);
  process.kill(Number(readFileSync(lock, 'utf8')), 'SIGKILL');
  const watcher = `trap "touch /tmp/resized" WINCH; touch /tmp/armed; while sleep 0.1; do :; done`;
  await inside(w, helper, `tmux new-window -d '${watcher}'; until [ -e /tmp/armed ]; do sleep 0.1; done`);
  const terminal = w.terminal(['--attach'], { cwd: helper, columns: 120, rows: 40 });
  await terminal.waitFor(AT_PROMPT);
  await submit(terminal, 'Still there?', () => model.heard('Still there?'));
  await inside(w, helper, 'rm -f /tmp/resized');
  terminal.resize(100, 30);
  await until(async () => (await inside(w, helper, 'test -e /tmp/resized')).code === 0);
});
