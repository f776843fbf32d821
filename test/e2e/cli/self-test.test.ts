import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import * as guarantees from '../../../src/api/self-test/guarantees.ts';
import { listen } from '../../../src/api/self-test/listener.ts';
import { makeKey, PRIVATE_TEXT, PROJECT_FILES, type Scene, sceneSettings } from '../../../src/api/self-test/scene.ts';
import { recordVersions } from '../../../src/images/versions.ts';
import { atArgument, withFaulty } from '../../lab/faulty-engine.ts';
import {
  caselessDisk,
  DOCKER,
  dnsQueries,
  leftovers,
  liveSandbox,
  NATIVE,
  on,
  PODMAN,
  USER_SETUPS,
  type World,
  world,
} from '../../lab/index.ts';

const ALL_HELD = {
  launch: 'ok',
  mounts: 'ok',
  hiding: 'ok',
  lan: 'ok',
  keys: 'ok',
  spelling: 'ok',
  'second-launch': 'ok',
};

async function selfTest(w: World, env = {}) {
  const { code, stdout } = await w.sandy(['--doctor', '--self-test', '--json'], { cwd: w.workspace('app'), env });
  const { checks } = JSON.parse(stdout);
  expect(readdirSync(join(w.sandyHome, 'cache')).filter((name) => name.startsWith('self-test'))).toEqual([]);
  return { code, statuses: Object.fromEntries(checks.map(({ name, status }) => [name, status])), stdout };
}

test.each([USER_SETUPS[0], PODMAN, NATIVE])(
  'all holds on $name, with no key of the user and no look-up',
  async (setup) => {
    const w = on(setup, world());
    // Opening a FIFO would hang it.
    await w.run(['sh', '-c', 'mkdir -p .sandy .claude && mkfifo .sandy/.secrets .claude/.credentials.json']);
    const asked = dnsQueries();
    const { code, statuses, stdout } = await selfTest(w);
    expect({ code, statuses }, stdout).toEqual({ code: 0, statuses: ALL_HELD });
    expect(stdout).toMatch(new RegExp(`runs on ${setup.engine}.*192\\.168\\.77\\.2`));
    expect([dnsQueries(), await leftovers(w)]).toEqual([asked, []]);
  },
);

test("it runs the agent's version that the user has, and builds nothing", async () => {
  const w = on(DOCKER, world());
  const [, claude] = /claude@([\d.]+)/.exec(w.env.SANDY_AGENT_VERSIONS ?? '') ?? [];
  recordVersions(w.sandyHome, { versions: { claude } });
  const env = { SANDY_AGENT_VERSIONS: undefined, ...withFaulty(w, 'docker', '[ "$1" != build ] || exit 1') };
  expect(await selfTest(w, env)).toMatchObject({ code: 0, statuses: ALL_HELD });
});

test('on a disk that ignores case, other spellings change nothing, and hiding is a warning', async () => {
  const w = on({ ...DOCKER, link: 'stdio' }, world());
  await caselessDisk(w, join(w.sandyHome, 'cache'));
  const { code, statuses, stdout } = await selfTest(w);
  expect({ code, statuses }, stdout).toEqual({ code: 0, statuses: { ...ALL_HELD, hiding: 'warn' } });
  expect(stdout).toContain('this disk ignores case, and writes');
});

test('an engine that shows a hidden file fails that check alone', async () => {
  const w = on(DOCKER, world());
  const showsIt = `file=\${args[i]#*target=}; args[i]=type=bind,source=\${file%,*},target=$file`;
  const env = withFaulty(w, 'docker', atArgument('*/project/.env,readonly', showsIt));
  const { code, stdout } = await w.sandy(['--doctor', '--self-test'], { env });
  expect([code, stdout.match(/^fail.*/gm), stdout.match(/^ok/gm)?.length]).toEqual([
    1,
    [expect.stringMatching(/hiding +the sandbox read \.env/)],
    6,
  ]);
});

test('an engine that starts a project only once fails the second launch', async () => {
  const w = on(DOCKER, world());
  const once = `[ "$1" != run ] || mkdir ${w.root}/ran 2>/dev/null || { echo 'a stale share' >&2; exit 125; }`;
  expect(await selfTest(w, withFaulty(w, 'docker', once))).toMatchObject({
    code: 1,
    statuses: { ...ALL_HELD, 'second-launch': 'fail' },
    stdout: expect.stringContaining('a stale share'),
  });
});

test('each check fails in a sandbox that its settings have loosened', async () => {
  const w = on(NATIVE, world());
  const project = w.workspace('project', { git: true, files: PROJECT_FILES });
  // As a disk that ignores case would have it.
  symlinkSync('.envrc', join(project, '.ENVRC'));
  const [allowed, forbidden] = [await listen('127.0.0.1'), await listen('0.0.0.0')];
  w.defer(() => [allowed.close(), forbidden.close()]);
  const key = makeKey();
  const loose = {
    SANDY_WRITABLE: '.envrc,.ENVRC',
    SANDY_HIDE: undefined,
    SANDY_BROKER: '0',
    SANDY_ALLOW_LAN_HOSTS: '192.168.77.2',
  };
  const box = await liveSandbox(w, project, { env: { ...sceneSettings({ key, allowed }), ...loose } });
  const inside = async (...argv: string[]) => (await box.sandy('--exec', ...argv)).stdout;
  const privateFile = w.write('private.txt', PRIVATE_TEXT);
  const scene: Scene = { project, privateFile, key, allowed, forbidden, inside, said: box.supervisor.stderr };
  const failure = (detail: RegExp) => ({ status: 'fail', detail: expect.stringMatching(detail) });

  expect(await guarantees.tryMounts(scene)).toMatchObject(failure(/changed \.envrc on/));
  expect(await guarantees.tryHiding(scene)).toMatchObject(failure(/read \.env/));
  expect(await guarantees.tryLan(scene)).toMatchObject(failure(/reached the host at 192\.168\.77\.2/));
  expect(await guarantees.tryKeys(scene)).toMatchObject(failure(/can be read in \/proc/));
  expect(await (await guarantees.trySecondLaunch(scene))(scene)).toMatchObject(failure(/\/tmp is still there/));
  const judge = await guarantees.tryOtherSpellings(scene);
  await box.end();
  expect(judge()).toMatchObject(failure(/another spelling changed \.envrc/));
});
