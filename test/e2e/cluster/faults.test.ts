// Pods and links fail. No work and no mail is lost, and none is doubled.
import { createHash, randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { until } from '../../lab/index.ts';
import { background, obedient } from '../activity/kit.ts';
import { handoffs } from '../handoff/kit.ts';
import { clusterTask, expireToken, recordExecs } from './kit.ts';

const sha256 = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');

test('a command, its streams and its mail go on through a dead kubectl, a frozen one and an expired token', async () => {
  const { w, cwd, sandy, kubectl, pods } = await clusterTask({ SANDY_HANDOFF_INTERVAL: '0' });
  const execs = recordExecs(w);
  const helper = w.workspace('helper');
  await sandy('--pair', helper);
  await w.sandy(['--exec', 'true'], { cwd: helper, env: { SANDY_ENGINE: 'docker' } });
  const mail = `(until [ -e go ]; do sleep .1; done;
    for n in 1 2 3; do echo "letter $n" | sandy-handoff send --to helper --topic t$n; done; touch sent) >/dev/null 2>&1 &`;
  const running = w.spawn(['--task', 'fix', '--exec', 'bash', '-c', `${mail} echo up >&2; tee echoed; wait`], { cwd });
  await running.waitFor(/^up/m);
  const sent = randomBytes(24 << 20);
  running.child.stdin.write(sent);

  await until(() => running.child.stdout.bytesRead > 1 << 20);
  // A launch makes several tries to connect when its pod is slow to start, so their count says nothing.
  const killed = execs().at(-1);
  process.kill(killed, 'SIGKILL');
  await until(() => execs().at(-1) !== killed && running.child.stdout.bytesRead === sent.length, { timeoutMs: 60_000 });

  // As after a laptop's sleep, the connection is dead and nothing says so.
  process.kill(execs().at(-1), 'SIGSTOP');
  const signIn = expireToken(w);
  await kubectl(['exec', (await pods())[0].metadata.name, '--', 'touch', 'go']);
  await running.waitFor(/link to the pod is down.*sign-in/, 60_000);
  expect(await handoffs(w)).toEqual([]);
  signIn();
  await running.waitFor(/link to the pod is back/);

  running.child.stdin.end();
  const { code, stdoutBytes } = await running.done;
  expect([code, sha256(stdoutBytes)]).toEqual([0, sha256(sent)]);
  expect((await handoffs(w)).map(({ topic }) => topic).sort()).toEqual(['t1', 't2', 't3']);
});

test('what is asked of a pod while its link is down fails with the cause, and does not run later', async () => {
  const { w, cwd, sh, output } = await clusterTask();
  const execs = recordExecs(w);
  const model = await w.model(obedient());
  const box = await background(w, cwd, '--task', 'fix');
  const refused = { code: 1, stderr: expect.stringMatching(/link to the pod is down, so nothing was sent/) };

  process.kill(execs().at(-1), 'SIGSTOP');
  expect(await sh('echo silent >>a.txt')).toMatchObject(refused);
  const signIn = expireToken(w);
  await until(async () => /offline +fix/.test((await w.sandy(['--list'])).stdout));
  const top = w.terminal(['--top'], { columns: 100, rows: 30 });
  await top.waitFor(/fix.* offline/);
  expect(await sh('echo known >>a.txt')).toMatchObject({ code: 1, stderr: expect.stringContaining('sign-in') });
  expect(await box.sandy('--send', 'please say Late.;')).toMatchObject(refused);

  signIn();
  await top.waitFor(/fix.* idle/);
  expect(await box.sandy('--send', 'please say Now.;', '--wait')).toMatchObject({ stdout: 'Now.\n' });
  expect([await output('cat a.txt'), model.heard('Late.')]).toEqual(['one\n', false]);
});

test('a fetch that is cut, and one whose supervisor is killed, lose nothing', async () => {
  const { w, cwd, sandy, output, copy, pods } = await clusterTask();
  const execs = recordExecs(w);
  const fill = (name: string) => `mkdir ${name}; for n in $(seq 10 49); do head -c 1M /dev/urandom >${name}/$n; done`;
  const sums = 'cat first/* second/* | sha256sum';
  const box = w.spawn(['--task', 'fix', '--exec', 'sh', '-c', `${fill('first')}; echo up; cat`], { cwd });
  await box.waitFor(/^up/m);
  const isMidway = (name: string) => existsSync(join(copy, name, '12')) && !existsSync(join(copy, name, '49'));

  const diff = sandy('--diff', '--stat');
  await until(() => isMidway('first'));
  process.kill(execs().at(-1), 'SIGKILL');
  expect(await diff).toMatchObject({ code: 0, stdout: expect.stringContaining('40 files changed') });

  await output(fill('second'));
  const late = sandy('--diff', '--stat');
  await until(() => isMidway('second'));
  // The agent takes back a file that the host has just got, and that no saved base knows of.
  box.kill('SIGSTOP');
  const [{ metadata }] = await pods();
  const inPod = async (script: string) =>
    (await w.run(['kubectl', 'exec', metadata.name, '--', 'sh', '-c', script])).stdout;
  const expected = await inPod(`rm second/10; ${sums}`);
  box.kill('SIGKILL');
  expect(await late).toMatchObject({ code: 0, stdout: expect.stringContaining('79 files changed') });
  expect(await sandy('--apply', '--yes')).toMatchObject({ code: 0 });
  expect((await w.run(['sh', '-c', sums], { cwd })).stdout).toBe(expected);
  expect(await pods()).toEqual([]);
});

test('a deleted pod and an evicted one are named, and their work is fetched from the claim', async () => {
  const { w, name, kubectl, sandy, output, live, pods } = await clusterTask();
  const eviction = (pod: string) => ({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: pod } });
  const faults = {
    deleted: (pod: string) => kubectl(['delete', 'pod', pod, '--wait=false']),
    evicted: (pod: string) =>
      kubectl(['create', '--raw', `/api/v1/namespaces/${name}/pods/${pod}/eviction`, '-f', '-'], eviction(pod)),
  };
  for (const [fault, cause] of Object.entries(faults)) {
    const box = await live();
    await output(`echo ${fault} >>a.txt; echo ${fault} >>~/.claude/talk`);
    await cause((await pods())[0].metadata.name);
    const { code, stderr } = await box.supervisor.done;
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(RegExp(`The pod was ${fault}.*Launch the task again`, 's')),
    ]);
    const signIn = expireToken(w);
    expect((await sandy('--diff')).stdout).toContain(`+${fault}`);
    signIn();
  }
  expect(await output('cat ~/.claude/talk')).toBe('deleted\nevicted\n');
});

test('a pod whose supervisor never returns ends by itself, and a lost claim costs only what was not fetched', async () => {
  const { kubectl, sandy, sh, output, live, pods, list } = await clusterTask({
    SANDY_KUBERNETES_ORPHAN_TIMEOUT: '5',
    SANDY_TASK_SETUP: 'mkdir -p node_modules; echo set-up >>node_modules/log',
  });
  const box = await live();
  await output('echo orphaned >>a.txt');
  box.supervisor.kill('SIGKILL');
  await until(async () => (await pods())[0].status.phase === 'Failed');
  expect((await sandy('--diff')).stdout).toContain('+orphaned');

  await kubectl(['delete', 'pvc', (await list('pvc'))[0].metadata.name, '--wait=false']);
  expect(await sh('cat a.txt node_modules/log; git status --short')).toMatchObject({
    stdout: 'one\norphaned\nset-up\n M a.txt\n',
    stderr: expect.stringMatching(/volume claim \S+ is gone/),
  });
  expect(await output('cat node_modules/log')).toBe('set-up\n');
});
