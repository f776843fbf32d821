import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sha256 } from '../../../src/shared/hash.ts';
import { tryLock } from '../../../src/store/lock.ts';
import { bashSandbox } from '../../lab/bash-home.ts';
import { DOCKER, leftovers, NATIVE, NATIVE_USER, on, until, type World, world } from '../../lab/index.ts';

const snapshot = async (w: World) => (await w.run(['find', w.root, '-printf', '%p %T@ %s\\n'])).stdout;
const dockerOf =
  (w: World) =>
  async (...args: string[]) =>
    (await w.run(['docker', ...args])).stdout.trim();

test('--print-state has every field in order, needs no engine and writes nothing', async () => {
  const w = world({ env: { SANDY_HOST_ID: 'laptop', TZ: 'Asia/Tokyo' } });
  expect(JSON.parse((await w.sandy(['--print-state'])).stdout).sandboxes).toEqual([]);
  expect(existsSync(w.sandyHome)).toBe(false);
  const workspace = w.workspace('.dotfiles');
  const { name, folder, h16 } = bashSandbox(w, workspace);
  utimesSync(join(folder, '.sandy_created_version'), 1e9, 1e9);
  w.write(join(folder, '.handoff-enabled'), '');
  w.write(join(w.sandyHome, `sandboxes/.${name}.lock/pid`), '4194000\n');
  const before = await snapshot(w);

  const full = await w.sandy(['--print-state']);
  expect([full.stderr, full.stdout.split('\n').length]).toEqual(['', 2]);
  const state = JSON.parse(full.stdout);
  expect(Object.keys(state).join(' ')).toBe(
    'schema_version sandy_home host_id host_id_source installed_images sandboxes approvals docker_reachable running_containers orphan_networks dangling_images orphaned_containers proxy_image_created',
  );
  expect(state).toMatchObject({
    schema_version: 1,
    host_id: 'laptop',
    host_id_source: 'env',
    docker_reachable: true,
    running_containers: [],
    orphaned_containers: 0,
  });
  expect(state.installed_images).toContainEqual({
    name: 'sandy-base',
    id: expect.stringMatching(/^sha256:/),
    created: expect.any(String),
  });
  expect(state.approvals).toEqual([
    {
      workspace_hash: h16,
      workspace_path_hint: workspace,
      approved_keys_sha256: sha256('SANDY_SSH=agent'),
      approved_at: '2026-07-01T09:00:00Z',
    },
  ]);
  expect(state.sandboxes.map(Object.entries)).toEqual([
    Object.entries({
      name,
      path: folder,
      workspace_path: workspace,
      workspace_exists: true,
      created_version: '1.7.0',
      last_used_version: '1.7.0',
      created_at: '2001-09-09T01:46:40Z',
      last_used_at: expect.stringMatching(/Z$/),
      size_bytes: Number.parseInt((await w.run(['du', '-sk', folder])).stdout, 10) * 1024,
      handoff_enabled: true,
      lock_held: true,
      lock_holder_pid: '4194000',
      lock_holder_alive: false,
      handoff_pending: 0,
      engine: 'docker',
      state: 'stopped',
      task: null,
      activity: null,
      agent_activity: [],
    }),
  ]);
  expect(JSON.parse((await w.sandy(['--print-state', 'light'])).stdout)).toMatchObject({
    installed_images: [],
    sandboxes: [{ size_bytes: null }],
    orphan_networks: 0,
    dangling_images: null,
  });
  const noEngine = await w.sandy(['--print-state'], { env: { PATH: '/nonexistent' } });
  expect(JSON.parse(noEngine.stdout)).toMatchObject({
    docker_reachable: false,
    running_containers: null,
    orphan_networks: null,
    sandboxes: [{ name }],
  });
  expect((await w.sandy(['--list'])).stdout).toMatch(/^~\/\.dotfiles +- +docker +stopped/m);
  expect(await snapshot(w)).toBe(before);
});

test('--reset-sandbox confirms first, follows no link, and removes read-only trees', async () => {
  const w = on(NATIVE_USER, world());
  const cwd = w.workspace('app');
  const { folder, approval } = bashSandbox(w, cwd);
  const outside = w.write('outside/file', 'safe');
  symlinkSync(join(outside, '..'), join(folder, 'claude/trap'));
  w.write(join(folder, 'go/pkg/mod/m@v1/go.mod'), '', 0o444);
  chmodSync(join(folder, 'go/pkg/mod/m@v1'), 0o555);
  w.write(join(folder, '.sandy-approved-symlinks.list'), '');
  const reset = (...flags: string[]) => w.sandy(['--reset-sandbox', ...flags], { cwd });

  expect(await reset('--dry-run')).toMatchObject({ code: 0, stdout: expect.stringContaining(join(folder, 'go')) });
  expect(await reset()).toMatchObject({ code: 1, stderr: expect.stringContaining('--yes') });
  expect((await reset('--yes', '--frob')).code).toBe(1);
  const declined = w.terminal(['--reset-sandbox'], { cwd });
  await declined.waitFor(/Go ahead\?/);
  declined.type('n\r');
  expect(await declined.exited()).toBe(0);
  expect(existsSync(join(folder, 'claude/settings.json'))).toBe(true);

  expect((await reset('--yes', '--keep-approvals')).code).toBe(0);
  expect(readdirSync(folder).sort()).toEqual(['.sandy-approved-symlinks.list', 'WORKSPACE.json']);
  expect([readFileSync(outside, 'utf8'), existsSync(approval), existsSync(`${folder}.claude.json`)]).toEqual([
    'safe',
    true,
    false,
  ]);
  expect(await w.sandy(['--exec', 'true'], { cwd })).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining('does not say'),
  });
});

test('--remove-sandbox takes a workspace, a name or the orphans, and spares a live sandbox', async () => {
  const w = on(NATIVE, world());
  const [plain, named, gone, live] = ['plain', 'named', 'gone', 'live'].map((name) => ({
    cwd: w.workspace(name),
    ...bashSandbox(w, w.workspace(name)),
  }));
  const unmarked = w.write(join(w.sandyHome, 'sandboxes/unmarked-00000000/x'), '');
  symlinkSync(w.workspace('outside', { files: { file: '' } }), join(w.sandyHome, 'sandboxes/linked'));
  const running = w.spawn(['--exec', 'sh', '-c', 'echo up; cat'], { cwd: live.cwd });
  await running.waitFor(/up/);
  // A sandbox that finds its workspace gone ends by itself, and this one must stay live.
  running.kill('SIGSTOP');
  w.defer(() => running.kill('SIGCONT'));
  for (const { cwd } of [gone, live]) rmSync(cwd, { recursive: true });
  const remove = async (...flags: string[]) => (await w.sandy(['--remove-sandbox', '--yes', ...flags])).code;

  for (const bad of ['..', '../sandboxes', 'linked', 'absent', live.name])
    expect(await remove('--sandbox', bad)).toBe(1);
  expect(await remove('--orphans', '--sandbox', named.name)).toBe(1);
  expect([
    await remove('--workspace', plain.cwd),
    await remove('--sandbox', named.name),
    await remove('--orphans'),
  ]).toEqual([0, 0, 0]);
  expect(readdirSync(join(w.sandyHome, 'sandboxes')).sort()).toEqual([
    `.${live.name}.lock`,
    'linked',
    live.name,
    `${live.name}.claude.json`,
    'unmarked-00000000',
  ]);
  expect(readdirSync(join(w.sandyHome, 'approvals'))).toEqual([`passive-${live.h16}.list`]);
  expect([unmarked, join(w.home, 'outside/file')].every(existsSync)).toBe(true);
});

test("--gc reclaims this home's dead containers, networks and old images, and nothing live or foreign", async () => {
  const w = on(DOCKER, world());
  const docker = dockerOf(w);
  const cwd = w.workspace('live');
  await w.spawn(['--exec', 'sh', '-c', 'echo up; cat'], { cwd }).waitFor(/up/);
  const image = await docker('ps', '--format', '{{.Image}}');
  const ours = sha256(w.sandyHome).slice(0, 16);
  const start = async (name: string, ...args: string[]) => {
    w.defer(() => docker('rm', '-f', name));
    await docker('run', '-d', '--network', 'none', '--name', name, ...args);
  };
  const ofBash = (workspace: string) => [
    '--label',
    'sandy.managed=true',
    '-v',
    `${bashSandbox(w, w.workspace(workspace)).folder}/pip:/pip`,
  ];
  const nameOf = (workspace: string) => bashSandbox(w, w.workspace(workspace)).name;
  await start('sandy-dead-00000000', '--label', `sandy.home=${ours}`, image, 'sleep', '600');
  await start('sandy-foreign-00000000', '--label', 'sandy.home=0000000000000000', image, 'sleep', '600');
  await start('sandy-beach', w.env.SANDY_BASE_IMAGE ?? '', 'sleep', '600');
  await start(`sandy-${nameOf('bash-dead')}`, ...ofBash('bash-dead'), image, 'sleep', '600');
  await start(
    `sandy-${nameOf('bash-daemon')}`,
    ...ofBash('bash-daemon'),
    '--label',
    'sandy.daemon=true',
    image,
    'sh',
    '-c',
    'tmux new -d -s sandy; sleep 600',
  );
  const networks = ['sandy_sidecar_4194000', `sandy_sidecar_${process.pid}`];
  for (const name of networks) await docker('network', 'create', '--config-only', name);
  w.defer(() => docker('network', 'rm', ...networks));
  const made = await docker('create', w.env.SANDY_BASE_IMAGE ?? '');
  const images = { 'sandy-toy:older': ours, 'sandy-toy:foreign': 'another', 'sandy-toy:newest': ours };
  for (const [tag, builder] of Object.entries(images)) {
    await docker('commit', '-c', `LABEL sandy.built_by=${builder} tag=${tag}`, made, tag);
    // Images are listed by the second of their making.
    await w.run(['sleep', '1']);
  }
  await docker('rm', made);
  w.defer(() => docker('rmi', ...Object.keys(images)));
  const everything = async () =>
    [
      await docker('ps', '--format', '{{.Names}}'),
      await docker('network', 'ls', '--format', '{{.Name}}'),
      await docker('images', '--format', '{{.Repository}}:{{.Tag}}', 'sandy-toy'),
    ]
      .join('\n')
      .split('\n');
  const before = await everything();

  expect([
    (await w.sandy(['--gc', '--dry-run'])).code,
    (await w.sandy(['--gc'])).code,
    (await w.sandy(['--gc', '--workspace', cwd])).code,
  ]).toEqual([0, 1, 1]);
  expect(await everything()).toEqual(before);
  expect(JSON.parse((await w.sandy(['--print-state'])).stdout)).toMatchObject({
    orphan_networks: 1,
    orphaned_containers: 2,
  });
  expect((await w.sandy(['--prune-orphans'])).stdout).toContain(networks[0]);
  expect((await w.sandy(['--gc', '--yes'])).stdout).toContain('Reclaimed: 2 container(s)');
  const after = await everything();
  expect(before.filter((name) => !after.includes(name)).sort()).toEqual([
    `sandy-${nameOf('bash-dead')}`,
    'sandy-dead-00000000',
    'sandy-toy:older',
    networks[0],
  ]);
  const down = { env: { DOCKER_HOST: 'unix:///nonexistent' } };
  expect([(await w.sandy(['--gc', '--yes'], down)).code, (await w.sandy(['--prune-orphans'], down)).code]).toEqual([
    1, 1,
  ]);
});

test("--gc leaves a build's finished steps until that build has ended", async () => {
  const w = on(DOCKER, world());
  const docker = dockerOf(w);
  const made = await docker('create', w.env.SANDY_BASE_IMAGE ?? '');
  const step = await docker('commit', '-c', 'LABEL sandy.managed=1', made);
  await docker('rm', made);
  const survivesGc = async () => {
    expect((await w.sandy(['--gc', '--yes'])).code).toBe(0);
    return (await docker('images', '--quiet', '--no-trunc')).includes(step);
  };
  const build = await tryLock(join(w.sandyHome, 'cache/build.lock'));
  expect(await survivesGc()).toBe(true);
  build.release();
  expect(await survivesGc()).toBe(false);
});

test.each([DOCKER, NATIVE])('--gc reclaims all that a killed sandy left on $name', async (setup) => {
  const w = on(setup, world());
  const killed = w.spawn(['--exec', 'sh', '-c', 'echo up; sleep 600'], { cwd: w.workspace('app', { git: true }) });
  await killed.waitFor(/up/);
  killed.kill('SIGKILL');
  await killed.done;
  expect(await leftovers(w)).not.toEqual([]);
  expect((await w.sandy(['--gc', '--yes'])).code).toBe(0);
  await until(async () => (await leftovers(w)).length === 0);
  expect((await w.sandy(['--gc'])).stdout).toBe('Nothing to reclaim.\n');
});

test("--gc takes a bash sandy's project image only once this home has removed its sandbox", async () => {
  const [w, elsewhere] = [on(DOCKER, world()), world()];
  const docker = dockerOf(w);
  const made = await docker('create', w.env.SANDY_BASE_IMAGE ?? '');
  const built = async (owner: World, workspace: string) => {
    const { name, folder } = bashSandbox(owner, owner.workspace(workspace));
    const tag = `sandy-project-${name.toLowerCase()}:latest`;
    owner.write(join(folder, '.project_build_hash'), 'hash\n');
    await docker('commit', '-c', `LABEL sandy.managed=1 tag=${tag}`, made, tag);
    w.defer(() => docker('rmi', tag));
    return { name, tag };
  };
  const [removed, reset, foreign] = [await built(w, 'Removed'), await built(w, 'reset'), await built(elsewhere, 'app')];
  await docker('rm', made);
  await w.sandy(['--remove-sandbox', '--sandbox', removed.name, '--yes']);
  await w.sandy(['--reset-sandbox', '--workspace', 'reset', '--yes']);

  expect((await w.sandy(['--gc', '--yes'])).code).toBe(0);
  const left = (await docker('images', '--format', '{{.Repository}}:{{.Tag}}')).split('\n');
  expect([removed, reset, foreign].map(({ tag }) => left.includes(tag))).toEqual([false, true, true]);
});

test("--gc reclaims old native installs and guests, and keeps each agent's newest", async () => {
  const w = world();
  const agents = join(w.sandyHome, 'agents');
  const [older, newer] = ['claude-aaaaaaaaaaaaaaaa', 'claude-bbbbbbbbbbbbbbbb'];
  for (const name of [`${older}.one`, `${newer}.one`, `${newer}.two`, '../guest/0123456789abcdef'])
    mkdirSync(join(agents, name), { recursive: true });
  symlinkSync(`${older}.one`, join(agents, older));
  await w.run(['touch', '-hd', '2020-01-01', join(agents, older)]);
  symlinkSync(`${newer}.two`, join(agents, newer));
  expect((await w.sandy(['--gc', '--yes'])).code).toBe(0);
  expect([readdirSync(agents).sort(), readdirSync(join(w.sandyHome, 'guest')), await leftovers(w)]).toEqual([
    [newer, `${newer}.two`],
    [],
    [],
  ]);
});
