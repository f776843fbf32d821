// What keeps a pod from starting is named with its fix, and leaves nothing in the cluster.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { BUSYBOX } from '../../lab/cluster.ts';
import { UNTIL_THROTTLED } from '../../lab/engines.ts';
import { DUMMY_KEYS, until } from '../../lab/index.ts';
import { EXAMPLES } from '../../lab/kubernetes.ts';
import { clusterTask, expireToken } from './kit.ts';

test('settings that a cluster cannot honour are refused before anything is made', async () => {
  const { w, cwd, sh, list } = await clusterTask();
  const refusal = async (env, pattern: RegExp) =>
    expect(await sh('true', env)).toMatchObject({ code: 1, stderr: expect.stringMatching(pattern) });
  expect((await w.sandy(['--exec', 'true'], { cwd })).stderr).toMatch(/works on a copy.*--task NAME/s);
  await refusal({ SANDY_BROKER: '0' }, /would put these in the pod: ANTHROPIC_API_KEY/);
  await refusal({ SANDY_EXTRA_ENV: 'NPM_TOKEN', NPM_TOKEN: 'npm_0123456789abcdef' }, /in the pod: NPM_TOKEN/);
  await refusal({ SANDY_EXTRA_ENV: 'OTHER', OTHER: DUMMY_KEYS.ANTHROPIC_API_KEY }, /in the pod: OTHER/);
  await refusal(
    { SANDY_RUNTIME: 'runsc', SANDY_KUBERNETES_RUNTIME_CLASS: undefined },
    /Set SANDY_KUBERNETES_RUNTIME_CLASS/,
  );
  await refusal({ SANDY_EGRESS_NO_ISOLATION: '1' }, /gives no real network/);
  await refusal({ SANDY_KUBERNETES_IMAGE: undefined }, /needs an image.*SANDY_KUBERNETES_REPOSITORY/s);
  await refusal(
    { SANDY_KUBERNETES_TEMPLATE: w.write('pod.yaml', 'spec:\n  hostNetwork: true\n') },
    /spec\.hostNetwork: a template cannot/,
  );
  await refusal(
    { SANDY_AGENT: 'codex', SANDY_KUBERNETES_TEMPLATE: '/none' },
    /built as sandy-claude-code.*get sandy-codex.*not a file/s,
  );
  expect(existsSync(join(w.sandyHome, 'sandboxes'))).toBe(false);
  expect(await list('pvc,pods')).toEqual([]);

  const noEngine = {
    DOCKER_HOST: 'unix:///nonexistent',
    SANDY_KUBERNETES_TEMPLATE: join(EXAMPLES, 'pod-template.yaml'),
  };
  const running = w.spawn(['--task', 'fix', '--exec', 'sh', '-c', 'echo up; cat'], {
    cwd,
    env: { ...noEngine, SANDY_MEM: '2g', SANDY_KUBERNETES_PULL_SECRET: 'registry' },
  });
  await running.waitFor(/^up/m);
  const [{ metadata, spec }] = await list('pods');
  expect(spec.imagePullSecrets).toEqual([{ name: 'registry' }]);
  expect(metadata.labels.team).toBe('payments');
  expect(spec).toMatchObject({ automountServiceAccountToken: false, nodeSelector: { 'kubernetes.io/os': 'linux' } });
  expect(spec.containers[1].resources).toEqual({
    requests: { cpu: '500m', memory: '1Gi' },
    limits: { cpu: '2', memory: '2Gi' },
  });

  const auto = await w.sandy(['--task', 'other', '--exec', 'uname', '-n'], { cwd, env: { SANDY_ENGINE: 'auto' } });
  expect(auto).toMatchObject({ code: 0, stdout: expect.not.stringMatching(/^sandy$/m) });
  expect(await list('pvc')).toHaveLength(1);
});

test("each of the cluster's refusals is named", async () => {
  const { w, cluster, kubectl, sh, output, list } = await clusterTask({ SANDY_KUBERNETES_START_TIMEOUT: '1' });
  const refusal = async (env, pattern: RegExp) =>
    expect(await sh('true', env)).toMatchObject({ code: 1, stderr: expect.stringMatching(pattern) });
  const template = w.write('pod.yaml', 'spec:\n  nodeSelector:\n    pool: none\n');
  await refusal(
    { SANDY_KUBERNETES_TEMPLATE: template },
    /Pending, since no node takes it.*selector.*SANDY_KUBERNETES_TEMPLATE/s,
  );
  await refusal(
    { SANDY_KUBERNETES_STORAGE_CLASS: 'gold' },
    /claim has no volume.*"gold" not found.*get storageclasses/s,
  );
  w.env.SANDY_KUBERNETES_START_TIMEOUT = undefined;
  await refusal(
    { SANDY_KUBERNETES_IMAGE: `${cluster.repository}/none:1` },
    /cannot pull the image.*not found.*PULL_SECRET/s,
  );
  await refusal(
    { SANDY_KUBERNETES_FENCE: 'init-container' },
    /Pod Security admission refuses.*NET_ADMIN.*"privileged"/s,
  );
  await refusal({ SANDY_KUBERNETES_RUNTIME_CLASS: 'kata' }, /no such runtime class.*get runtimeclasses/s);
  await refusal({ SANDY_KUBERNETES_IMAGE: BUSYBOX }, /image cannot run a sandbox.*SANDY_KUBERNETES_IMAGE/s);
  await refusal({ SANDY_KUBERNETES_CONTEXT: 'prod' }, /no context named prod/);
  const signIn = expireToken(w);
  await refusal({}, /does not accept your sign-in.*Sign in again/s);
  signIn();

  await kubectl(['create', 'quota', 'small', '--hard=limits.memory=2Gi']);
  await until(async () => (await list('quota'))[0].status.used);
  await refusal({}, /quota has no room.*limits\.memory.*lower SANDY_CPUS, SANDY_MEM/s);
  w.env.SANDY_MEM = '128m';

  await kubectl(['patch', 'role', 'sandy', '--type=json', '-p', '[{"op":"remove","path":"/rules/1"}]']);
  await refusal({}, /lacks a right.*pods\/exec.*role\.yaml/s);
  await kubectl(['apply', '-f', join(EXAMPLES, 'role.yaml')]);
  await until(async () => (await list('pvc,pods')).length === 0);

  const hog = await sh(
    'echo before >kept.txt; exec node -e "for (const all = []; ; ) all.push(Buffer.alloc(1 << 24, 1))"',
  );
  expect(hog.code).not.toBe(0);
  expect(hog.stderr).toMatch(/ran out of memory\. Raise SANDY_MEM/);
  await until(async () => (await list('quota'))[0].status.used['limits.memory'] === '0');
  expect(await output('cat kept.txt')).toBe('before\n');
});

test('a pod that wants more than SANDY_CPUS is slowed, and still ends well', async () => {
  const { output } = await clusterTask({ SANDY_CPUS: '0.5' });
  await output(UNTIL_THROTTLED);
});

test('writes fail once the volume is full, no work is lost, and deleting files mends it', async () => {
  const { w, cwd, cluster, sandy, sh, output, read } = await clusterTask({ SANDY_KUBERNETES_STORAGE: '64m' });
  w.env.SANDY_KUBERNETES_STORAGE_CLASS = await cluster.sizedVolume(w, 64);
  const filling = await sh('echo work >work.txt; mkdir dist; head -c 70M /dev/zero >dist/large');
  expect(filling).toMatchObject({ code: 1, stderr: expect.stringContaining('No space left on device') });
  await output('rm -r dist; echo more >>work.txt');
  expect(await sandy('--apply', '--yes')).toMatchObject({ code: 0 });
  expect(read('work.txt')).toBe('work\nmore\n');

  w.env.SANDY_KUBERNETES_STORAGE_CLASS = await cluster.sizedVolume(w, 64);
  w.write(join(cwd, 'large.txt'), 'a line\n'.repeat(10 << 20));
  expect(await w.sandy(['--task', 'large', '--exec', 'true'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/volume is full.*SANDY_KUBERNETES_STORAGE/s),
  });
});

test("a task's files that hold a key are not sent, and the launch names them", async () => {
  const { w, cwd, sandy, sh, list } = await clusterTask();
  w.write(join(cwd, '.env'), `KEY=${DUMMY_KEYS.ANTHROPIC_API_KEY}\n`);
  w.git(cwd, 'remote', 'add', 'origin', 'https://ada:dummy-password@git.example.com/app.git');
  w.git(w.workspace('app/lib', { git: true }), 'config', 'http.extraheader', 'AUTHORIZATION: basic ZHVtbXk=');
  expect(await sh('echo ran')).toMatchObject({
    stdout: '',
    stderr: expect.stringMatching(/hold one: \.env, \.git\/config, lib\/\.git\/config\..*SANDY_HIDE/s),
  });
  await until(async () => (await list('pvc,pods')).length === 0);

  w.git(cwd, 'remote', 'set-url', 'origin', 'https://ada@git.example.com/app.git');
  w.git(join(cwd, 'lib'), 'config', '--unset', 'http.extraheader');
  expect(await sandy('--discard')).toMatchObject({ code: 0 });
  expect(await sh('ls -A', { SANDY_HIDE: '.env' })).toMatchObject({
    code: 0,
    stdout: '.git\n.gitignore\na.txt\nlib\n',
  });
});

test('--doctor checks the cluster, and makes nothing there', async () => {
  const { w, cwd, kubectl, list } = await clusterTask();
  const doctor = async (env = {}) => {
    const { code, stdout } = await w.sandy(['--doctor', '--json'], { cwd, env });
    const checks = JSON.parse(stdout).checks.filter(({ name }) => /^(cluster|engine)/.test(name));
    return { code, ...Object.fromEntries(checks.map(({ name, status, detail }) => [name, `${status}: ${detail}`])) };
  };
  const { code, ...healthy } = await doctor();
  expect(code).toBe(0);
  expect(Object.values(healthy)).toEqual(Array(8).fill(expect.stringMatching(/^ok/)));

  await kubectl(['patch', 'role', 'sandy', '--type=json', '-p', '[{"op":"remove","path":"/rules/1"}]']);
  await kubectl(['create', 'quota', 'small', '--hard=pods=0']);
  await until(async () => (await list('quota'))[0].status.used);
  expect(await doctor({ SANDY_KUBERNETES_RUNTIME_CLASS: undefined })).toMatchObject({
    code: 1,
    'cluster:rights': 'fail: you may not: create, get pods/exec',
    'cluster:admission': expect.stringMatching(/^fail: .*quota/),
    'cluster:fence': expect.stringMatching(/^fail: a pod would have none/),
  });
  expect(await list('pvc,pods')).toEqual([]);
});
