import { existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { DUMMY_KEYS, NATIVE, on, until, type World, world } from '../../lab/index.ts';
import { skipWithout } from '../../lab/micromamba.ts';
import { useOfflineBase } from '../../lab/offline-base.ts';

const DOCKERFILE = 'ARG BASE_IMAGE\nFROM $BASE_IMAGE\nCOPY . /context\n';
const built = (stderr: string) =>
  [...stderr.matchAll(/Building .*\((sandy-[\w-]+?)(?:-[0-9a-f]{8})?:/g)].map(([, name]) => name);

/** Makes it look as though the last look for updates was two days ago. */
function aDayPasses(w: World, cwd: string) {
  const record = join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, '.sandy_versions.json');
  w.write(
    record,
    JSON.stringify({ ...JSON.parse(readFileSync(record, 'utf8')), checkedAt: Date.now() - 2 * 86_400_000 }),
  );
  for (const name of ['claude', 'gstack']) rmSync(join(w.sandyHome, `cache/latest-${name}.json`), { force: true });
}

const updaterEnds = (w: World) =>
  until(async () => (await w.run(['pgrep', '-f', `update-in-background.*${w.sandyHome}`])).code === 1, {
    timeoutMs: 90_000,
  });

test('20 first launches share one build, --rebuild builds anew, and an image that has vanished comes back', async () => {
  const w = world();
  const made = await useOfflineBase(w);
  const cwd = w.workspace('w0');
  const stamp = (...flags: string[]) => w.sandy([...flags, '--exec', 'claude'], { cwd });
  const crowd = await Promise.all(
    Array.from({ length: 20 }, (_, n) => w.sandy(['--exec', 'claude'], { cwd: w.workspace(`w${n}`) })),
  );
  const [{ stdout }] = crowd;
  expect(crowd).toMatchObject(Array(20).fill({ code: 0, stdout }));
  expect(crowd.flatMap(({ stderr }) => built(stderr))).toEqual(['sandy-base', 'sandy-claude-code']);
  expect(await stamp()).toMatchObject({ stdout, stderr: '' });
  const rebuilt = await stamp('--rebuild');
  expect([rebuilt.code, rebuilt.stdout === stdout]).toEqual([0, false]);
  await w.run(['docker', 'rmi', ...(await made()).filter((image) => image.startsWith('sandy-claude'))]);
  expect(built((await stamp()).stderr)).toEqual(['sandy-claude-code']);
});

test('.sandy/Dockerfile builds only as approved, and no secret enters the image', async () => {
  const w = world();
  const made = await useOfflineBase(w);
  const files = {
    '.sandy/Dockerfile': DOCKERFILE,
    '.sandy/setup.sh': 'one\n',
    '.sandy/.secrets': '# hush\n',
    '.sandy/sub/config': 'unhashed',
  };
  const cwd = w.workspace('My App', { files });
  symlinkSync('/etc/hostname', join(cwd, '.sandy/link'));
  const look = [
    '--exec',
    'sh',
    '-c',
    'find /context -type f,l 2>/dev/null | sort; cat /context/setup.sh 2>/dev/null || true',
  ];
  const skipped = { code: 0, stdout: '', stderr: expect.stringContaining('.sandy/Dockerfile is not approved') };
  expect(await w.sandy(look, { cwd })).toMatchObject(skipped);

  for (const answer of ['n', 'y']) {
    const terminal = w.terminal(['--build-only'], { cwd });
    await terminal.waitFor(/COPY \. \/context[\s\S]*setup\.sh[\s\S]*\[y\/N\]/);
    terminal.type(`${answer}\r`);
    expect(await terminal.exited()).toBe(0);
    expect((await made()).some((image) => image.startsWith('sandy-project-myapp-'))).toBe(answer === 'y');
  }
  expect(await w.sandy(look, { cwd })).toMatchObject({
    stdout: '/context/Dockerfile\n/context/setup.sh\none\n',
    stderr: '',
  });
  const history = await w.run([
    'sh',
    '-c',
    'for image; do docker history --no-trunc $image; docker inspect $image; done',
    'sh',
    ...(await made()),
  ]);
  expect(history.stdout).toContain('/context');
  expect(history.stdout).not.toContain(DUMMY_KEYS.ANTHROPIC_API_KEY);

  w.write('My App/.sandy/setup.sh', 'two\n');
  expect(await w.sandy(look, { cwd })).toMatchObject(skipped);
  const auto = await w.sandy(look, { cwd, env: { SANDY_AUTO_APPROVE_PRIVILEGED: '1' } });
  expect([auto.stdout.endsWith('two\n'), built(auto.stderr)]).toEqual([true, ['sandy-project-myapp']]);
});

test("a project's Dockerfile finds the user and the agent that the bash sandy's images have", async () => {
  const w = world({ env: { SANDY_AUTO_APPROVE_PRIVILEGED: '1' } });
  await useOfflineBase(w);
  const cwd = w.workspace('app');
  const launchWith = (steps: string) => {
    w.write('app/.sandy/Dockerfile', `ARG BASE_IMAGE\nFROM $BASE_IMAGE\n${steps}\n`);
    return w.sandy(['--exec', 'sh', '-c', 'cat /made; stat -c %u /made'], { cwd });
  };
  const works = await launchWith(
    'RUN claude --version >/made && chown claude:claude /made\nUSER claude\nRUN touch ~/a',
  );
  expect(works).toMatchObject({ code: 0, stdout: expect.stringMatching(/^latest \d+\n1001\n$/) });
  const { code, stderr } = await launchWith('RUN no-such-program');
  expect([code, stderr.includes('Mend the step of .sandy/Dockerfile'), stderr.includes('Check the network')]).toEqual([
    1,
    true,
    false,
  ]);
});

test('native says which features need an image, and a GPU that is not there is a warning', async () => {
  const w = world({ env: { SANDY_GPU: '0,1', SANDY_AUTO_APPROVE_PRIVILEGED: '1' } });
  expect(await w.sandy(['--exec', 'true'], { cwd: w.workspace('plain') })).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('offers no GPU'),
  });
  const cwd = w.workspace('app', { files: { '.sandy/Dockerfile': DOCKERFILE } });
  const { code, stderr } = await on(NATIVE, w).sandy(['--exec', 'true'], { cwd, env: { SANDY_SKILL_PACKS: 'gstack' } });
  expect([code, stderr.match(/\S+(?= needs an image)/g)]).toEqual([
    0,
    ['.sandy/Dockerfile', 'SANDY_SKILL_PACKS', 'SANDY_GPU'],
  ]);
});

test('an update is built in the background, at most daily, and a failed one changes nothing', {
  timeout: 240_000,
}, async () => {
  const w = world();
  const made = await useOfflineBase(w);
  const cwd = w.workspace('app');
  let latest: string | undefined = '2.0.0';
  let lookUps = 0;
  let answer = Promise.resolve();
  await w.host('npm.example.com').serve(async (request, response) => {
    lookUps++;
    await answer;
    if (!latest) return void request.socket.destroy();
    const name = '@anthropic-ai/claude-code';
    response.end(JSON.stringify({ name, 'dist-tags': { latest }, versions: { [latest]: { name, version: latest } } }));
  });
  // A `cafile` in the machine's own npm settings would otherwise hide the lab's authority.
  Object.assign(w.env, { npm_config_registry: 'https://npm.example.com/', npm_config_cafile: w.env.SANDY_CA_CERTS });
  const launch = () => w.sandy(['--exec', 'claude'], { cwd });
  const version = async () => (await launch()).stdout.split(' ')[0];
  expect([await version(), await version(), lookUps]).toEqual(['latest', 'latest', 0]);

  // The launch is over while the registry still holds back its answer, and a live sandbox keeps its version.
  let release = () => {};
  answer = new Promise((resolve) => (release = resolve));
  aDayPasses(w, cwd);
  const before = await made();
  expect(await version()).toBe('latest');
  const live = w.spawn(['--exec', 'sh', '-c', 'echo up; cat; claude'], { cwd });
  await live.waitFor(/up/);
  release();
  await updaterEnds(w);
  live.child.stdin.end();
  expect((await live.done).stdout).toContain('latest');
  expect(await launch()).toMatchObject({ stdout: expect.stringMatching(/^2\.0\.0 /), stderr: '' });
  expect([(await made()).length - before.length, lookUps]).toEqual([1, 1]);

  for (const [offered, said] of [
    [undefined, /^$/],
    ['6.6.6', /update did not build, so the working version stays/],
  ] as const) {
    latest = offered;
    aDayPasses(w, cwd);
    await launch();
    await updaterEnds(w);
    expect(await launch()).toMatchObject({
      stdout: expect.stringMatching(/^2\.0\.0 /),
      stderr: expect.stringMatching(said),
    });
  }
});

test("a skill pack has two layers, follows its repository's commits, and keeps its state in the workspace", {
  timeout: 240_000,
}, async () => {
  // The pack needs Bun.
  skipWithout('toolchains');
  const w = world({ env: { SANDY_SKILL_PACKS: 'gstack' } });
  const made = await useOfflineBase(w);
  w.env.SANDY_AGENT_VERSIONS = 'claude@1.0.0';
  const cwd = w.workspace('app');
  w.write(
    'pack/gstack/package.json',
    '{"scripts":{"build":"echo built >built"},"dependencies":{"playwright":"file:pinned"}}',
  );
  w.write('pack/gstack/pinned/package.json', '{"name":"playwright","version":"1.0.0","bin":"cli"}');
  w.write('pack/gstack/pinned/cli', '#!/bin/sh\necho "pinned $*" >$PLAYWRIGHT_BROWSERS_PATH/asked\n', 0o755);
  w.write('pack/gstack/review/SKILL.md', 'Review.\n');
  w.write('pack/gstack/bin/gstack-hello', '#!/bin/sh\necho hello\n');
  const tarball = (await w.run(['tar', '-cz', '-C', 'pack', 'gstack'])).stdoutBytes;
  let [commits, available] = ['{"message":"rate limit"}', false];
  await w.host('api.github.com').serve((_, response) => response.end(commits));
  await w
    .host('github.com')
    .serve(({ url }, response) => response.writeHead(302, { location: `https://codeload.github.com${url}` }).end());
  await w.host('codeload.github.com').serve((_, response) => response.writeHead(available ? 200 : 503).end(tarball));
  w.write(join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, 'gstack/old'), 'from before\n');
  const script =
    'cd ~/.claude/skills; cat gstack/browse/dist/.version gstack/built review/SKILL.md ~/.gstack/old; gstack-hello; cat $PLAYWRIGHT_BROWSERS_PATH/asked; touch ~/.gstack/new';
  const launch = () => w.sandy(['--exec', 'sh', '-c', script], { cwd });

  expect(await launch()).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/main\.tar\.gz could not be fetched: it answered 503/),
  });
  available = true;
  expect((await launch()).stdout).toBe('main\nbuilt\nReview.\nfrom before\nhello\npinned install chromium\n');
  expect(existsSync(join(cwd, '.gstack/new'))).toBe(true);
  const before = await made();
  for (const [offered, expected] of [
    [commits, 'main'],
    [`[{"sha":"${'ab12'.repeat(10)}"}]`, 'ab12ab12ab12'],
    ['not JSON', 'ab12ab12ab12'],
  ]) {
    commits = offered;
    aDayPasses(w, cwd);
    await launch();
    await updaterEnds(w);
    expect((await launch()).stdout.split('\n')[0]).toBe(expected);
  }
  expect((await made()).filter((image) => !before.includes(image))).toEqual([
    expect.stringMatching(/^sandy-skills-gstack:/),
  ]);
  const without = await w.sandy(['--exec', 'sh', '-c', 'ls ~/.claude/skills | grep -c -e gstack -e review'], {
    cwd,
    env: { SANDY_SKILL_PACKS: undefined },
  });
  expect(without.stdout).toBe('0\n');

  // A home that has built nothing looks the version up, and keeps to it when GitHub then falls silent.
  const fresh = { cwd: w.workspace('fresh'), env: { SANDY_HOME: join(w.home, 'second') } };
  commits = `[{"sha":"${'ab12'.repeat(10)}"}]`;
  expect((await w.sandy(['--print-plan'], fresh)).stdout).toContain('"version": "main"');
  expect((await w.sandy(['--build-only'], fresh)).code).toBe(0);
  [commits, available] = ['', false];
  expect((await w.sandy(['--exec', 'sh', '-c', script], fresh)).stdout.split('\n')[0]).toBe('ab12ab12ab12');
  // A new workspace starts from what has built, though the repository has moved on.
  [commits, available] = [`[{"sha":"${'cd34'.repeat(10)}"}]`, true];
  const another = await w.sandy(['--exec', 'sh', '-c', script], { ...fresh, cwd: w.workspace('another') });
  expect(another.stdout.split('\n')[0]).toBe('ab12ab12ab12');
  expect((await w.sandy(['--print-plan'], { cwd, env: { SANDY_SKILL_PACKS: 'gstak' } })).stderr).toContain(
    'Choose from gstack',
  );
});
