import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { DOCKER, DUMMY_KEYS, leftovers, NATIVE, on, SANDY, until, world } from '../../lab/index.ts';

const LOGIN = 'sk-ant-oat01-dummy-login-3f9c';

test.each([
  { ...DOCKER, moments: 15 },
  { ...NATIVE, moments: 30 },
])(
  'SIGKILL at $moments moments of a launch on $name needs no manual step',
  { timeout: 400_000 },
  async ({ moments, ...setup }) => {
    const w = on(setup, world({ env: { ANTHROPIC_API_KEY: undefined } }));
    const cwd = w.workspace('app', { git: true });
    w.write(
      '.claude/.credentials.json',
      JSON.stringify({ claudeAiOauth: { accessToken: LOGIN, expiresAt: Date.now() + 1e8 } }),
    );
    const sandbox = join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id);
    const launch = () => w.sandy(['--exec', 'sh', '-c', 'cat ~/.claude/kept'], { cwd });
    await w.sandy(['--exec', 'sh', '-c', 'echo state >~/.claude/kept'], { cwd });
    const firstSeen = JSON.parse(readFileSync(join(sandbox, 'WORKSPACE.json'), 'utf8')).first_seen_at;

    let interrupted = 0;
    let span = 0;
    for (const permille of fc.sample(fc.noBias(fc.integer({ min: 100, max: 1000 })), { seed: 7, numRuns: moments })) {
      const victim = w.spawn(['--exec', 'true'], { cwd });
      await sleep((span * permille) / 1000);
      victim.kill('SIGKILL');
      await victim.done;
      const crashed = readdirSync(join(w.sandyHome, 'run')).length > 0;
      interrupted += Number(crashed);
      const began = performance.now();
      const next = await launch();
      expect(next, `after a kill at ${permille}‰: ${next.stderr}`).toMatchObject({ code: 0, stdout: 'state\n' });
      if (!crashed) span = performance.now() - began;
      expect(JSON.parse(readFileSync(join(sandbox, 'WORKSPACE.json'), 'utf8')).first_seen_at).toBe(firstSeen);
      expect(JSON.parse(readFileSync(`${sandbox}.claude.json`, 'utf8')).hasCompletedOnboarding).toBe(true);
      expect(
        (
          await w.run([
            'grep',
            '-rlF',
            LOGIN,
            join(w.sandyHome, 'sandboxes'),
            join(w.sandyHome, 'run'),
            join(w.sandyHome, 'mounts'),
            w.env.TMPDIR ?? '',
          ])
        ).stdout,
      ).toBe('');
    }
    expect(interrupted).toBeGreaterThan(moments / 5);
  },
);

test('of 10 launches at once in one workspace, exactly one owns it', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  let ended = 0;
  await w.model(async () => (await until(() => ended === 9, { timeoutMs: 60_000 })) && { text: 'The owner' });
  const results = await Promise.all(
    Array.from({ length: 10 }, () => w.sandy(['-p', 'hi'], { cwd }).finally(() => ended++)),
  );
  expect(results.filter(({ code, stdout }) => code === 0 && stdout === 'The owner\n')).toHaveLength(1);
  expect(results.filter(({ code, stderr }) => code === 1 && stderr.includes('already running'))).toHaveLength(9);
  expect(await leftovers(w)).toEqual([]);
});

test('three --start at once all succeed, with one sandbox', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  w.defer(() => w.sandy(['--stop'], { cwd }));
  const results = await Promise.all([1, 2, 3].map(() => w.sandy(['--start'], { cwd })));
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect(results.filter(({ stderr }) => stderr.includes('Started in the background'))).toHaveLength(1);
});

test.each([DOCKER, NATIVE])('an out-of-memory kill on $name is named, and a plain kill is not', async (setup) => {
  const w = on(setup, world({ env: { SANDY_MEM: '200m' } }));
  const cwd = w.workspace('app');
  expect(await w.sandy(['--exec', 'sh', '-c', 'kill -KILL $$'], { cwd })).toMatchObject({
    code: 137,
    stderr: expect.not.stringContaining('memory'),
  });
  const starved = await w.sandy(['--exec', 'perl', '-e', 'vec($x, 900 << 20, 8) = 1'], { cwd });
  expect(starved).toMatchObject({ code: 137, stderr: expect.stringMatching(/out of memory.*SANDY_MEM/) });
});

test('a full disk is named, whether sandy or the command meets it', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const onSmallDisk = (folder: string, fill: string, ...args: string[]) =>
    w.run([
      'unshare',
      '--mount',
      'sh',
      '-c',
      `mkdir -p "$0" && mount -t tmpfs -o size=1m none "$0" && cd ${cwd} && { ${fill}; exec "$@"; }`,
      folder,
      ...SANDY,
      '--exec',
      ...args,
    ]);
  const forCommand = await onSmallDisk(cwd, ':', 'sh', '-c', 'cat /dev/zero >big');
  expect(forCommand.stderr).toContain(`The disk that holds ${cwd} is full`);
  const forSandy = await onSmallDisk(join(w.sandyHome, 'sandboxes'), 'cat /dev/zero >"$0/big"', 'true');
  expect(forSandy).toMatchObject({ code: 1, stderr: expect.stringContaining('The disk is full') });
});

test('an engine that vanishes is named, and the next launch clears up', async () => {
  const w = on(DOCKER, world());
  const cwd = w.workspace('app');
  // The lab's engine must go on, so this run reaches it through a link that the test takes away.
  const socket = join(w.root, 'docker.sock');
  await w.run(['ln', '-s', w.env.DOCKER_HOST?.replace('unix://', '') ?? '', socket]);
  const running = w.spawn(['--exec', 'sh', '-c', 'echo up; sleep 600'], {
    cwd,
    env: { DOCKER_HOST: `unix://${socket}` },
  });
  await running.waitFor(/up/);
  await w.run(['rm', socket]);
  await w.run(['docker', 'kill', `sandy-${identifySandbox(cwd).id}`]);
  expect(await running.done).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('The engine docker has gone away'),
  });
  expect([(await w.sandy(['--exec', 'true'], { cwd })).code, existsSync(socket), await leftovers(w)]).toEqual([
    0,
    false,
    [],
  ]);
});

test('-v shows steps with times, -vv commands, -vvv the plan, and none shows a secret', async () => {
  const w = on(DOCKER, world());
  const cwd = w.workspace('app');
  const said = async (flag: string) =>
    (await w.sandy(['--new', flag, '--exec', 'true', DUMMY_KEYS.ANTHROPIC_API_KEY], { cwd })).stderr;
  const [steps, commands, plan] = [await said('-v'), await said('-vv'), await said('-vvv')];
  expect(steps).toMatch(/\d+ ms +The sandbox is up/);
  expect([steps, commands].map((text) => text.includes('$ docker run'))).toEqual([false, true]);
  expect([commands, plan].map((text) => text.includes('"[redacted]"'))).toEqual([false, true]);
  expect(plan).not.toContain(DUMMY_KEYS.ANTHROPIC_API_KEY);
});
