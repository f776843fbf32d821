import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { VERSION } from '../../../src/shared/release.ts';
import { bashSandbox } from '../../lab/bash-home.ts';
import { DOCKER, NATIVE, on, world } from '../../lab/index.ts';

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');

test.each([false, true])(
  "the bash sandy's sandbox opens whole (first layout: %s), and it can open it again",
  async (firstLayout) => {
    const w = world();
    const cwd = w.workspace('dev/app', { files: { '.sandy/config': 'SANDY_SSH=agent\n' } });
    const { folder, approval } = bashSandbox(w, cwd, { firstLayout });
    symlinkSync(w.workspace('shared', { files: { data: 'linked\n' } }), join(cwd, 'link'));
    w.write(join(folder, '.sandy-approved-symlinks.list'), `link -> ${w.home}/shared\n`);
    const approved = read(approval);

    const terminal = w.terminal([], { cwd });
    await terminal.waitFor(/An old answer/);
    const script =
      'from-pip; from-npm-global; from-go; from-cargo; cat ~/.local/share/uv/note ~/.claude/plugins/mine/note link/data; echo $SANDY_SSH';
    expect((await w.sandy(['--exec', 'sh', '-c', script], { cwd })).stdout).toBe(
      'pip\nnpm-global\ngo\ncargo\nuv\na plugin\nlinked\nagent\n',
    );
    await terminal.close();

    expect(JSON.parse(read(folder, 'claude/settings.json')).enabledPlugins).toEqual({ 'kept@market': false });
    expect(JSON.parse(read(`${folder}.claude.json`)).installMethod).toBe('native');
    expect(read(folder, 'WORKSPACE.json')).toContain(
      `\n  "workspace_path": "${cwd}",\n  "first_seen_at": "2026-04-26T17:33:01Z",\n`,
    );
    expect([read(folder, '.sandy_created_version'), read(folder, '.sandy_last_version'), read(approval)]).toEqual([
      '1.7.0\n',
      `${VERSION}\n`,
      approved,
    ]);
    expect(existsSync(join(folder, 'settings.json'))).toBe(false);
    expect(readdirSync(join(folder, 'handoff')).sort()).toEqual(['inbox', 'outbox']);
  },
);

test('a migration that was cut off goes on, overwrites nothing and mounts no planted link', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const { folder } = bashSandbox(w, cwd, { firstLayout: true });
  mkdirSync(join(folder, 'claude'));
  renameSync(join(folder, 'plugins'), join(folder, 'claude/plugins'));
  w.write(join(folder, 'history.jsonl'), 'older\n');
  w.write(join(folder, 'claude/history.jsonl'), 'newer\n');
  rmSync(join(folder, 'pip'), { recursive: true });
  symlinkSync(w.workspace('private', { files: { secret: 'x' } }), join(folder, 'pip'));

  const { stdout } = await w.sandy(
    ['--exec', 'sh', '-c', 'cd ~/.claude; ls projects ~/.pip-packages | wc -w; cat history.jsonl plugins/mine/note'],
    { cwd },
  );
  expect(stdout).toBe('4\nnewer\na plugin\n');
  const [backup = ''] = readdirSync(join(folder, '.v1-backup')).filter((name) => name.startsWith('history.jsonl.'));
  expect(read(folder, '.v1-backup', backup)).toBe('older\n');
});

test.each([
  ['0.7.9', 1, /made by sandy 0\.7\.9[\s\S]*--remove-sandbox/],
  ['0.7.10-dev', 0, /^(?![\s\S]*--remove-sandbox)/],
  ['garbled', 0, /does not say which sandy made it/],
])('a sandbox of version %s gives %i', async (version, code, said) => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const { folder } = bashSandbox(w, cwd, { version });
  expect(await w.sandy(['--exec', 'true'], { cwd })).toMatchObject({ code, stderr: expect.stringMatching(said) });
  expect(read(folder, '.sandy_last_version')).toBe(code === 0 ? `${VERSION}\n` : `${version}\n`);
});

test("a link in place of a sandbox's version record is not read", async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const record = join(bashSandbox(w, cwd, { version: '0.1.0' }).folder, '.sandy_created_version');
  const launch = () => w.sandy(['--exec', 'true'], { cwd });
  expect(await launch()).toMatchObject({ code: 1, stderr: expect.stringContaining('made by sandy 0.1.0') });

  renameSync(record, join(w.home, 'private'));
  symlinkSync(join(w.home, 'private'), record);
  expect(await launch()).toMatchObject({ code: 0, stderr: expect.not.stringContaining('0.1.0') });
});

test('the stubs that an early sandy left are named once, and never those of a later one', async () => {
  const w = on(NATIVE, world());
  const launch = async (name: string, version?: string) => {
    const cwd = w.workspace(name, { files: { '.envrc': '', '.nvmrc': '20\n', '.idea/own': '' } });
    mkdirSync(join(cwd, '.vscode'), { recursive: true });
    if (version) bashSandbox(w, cwd, { version });
    return (await w.sandy(['--exec', 'true'], { cwd })).stderr;
  };
  expect(await launch('early', '0.11.1')).toContain(`cd ${w.home}/early && rm .envrc && rmdir .vscode\n`);
  expect(readdirSync(join(w.home, 'early')).sort()).toEqual(['.envrc', '.idea', '.nvmrc', '.vscode']);
  for (const said of [await launch('early'), await launch('later', '0.13.0'), await launch('new')])
    expect(said).not.toContain('stubs');
});

test('a likely duplicate is named, and a namesake elsewhere is not', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const namesake = bashSandbox(w, w.workspace('other/app'));
  w.write(join(w.sandyHome, 'sandboxes/App-00000000/claude/x'), '');
  w.write(join(w.sandyHome, 'sandboxes/link-11111111/WORKSPACE.json'), JSON.stringify({ workspace_path: cwd }));
  const { stderr } = await w.sandy(['--exec', 'true'], { cwd });
  expect(stderr).toContain('App-00000000 may be a duplicate');
  expect(stderr).toContain('link-11111111 may be a duplicate');
  expect(stderr).not.toContain(namesake.name);
});

test("a live bash sandy's lock is respected by every command, and a dead one's is cleared", async () => {
  const w = on(DOCKER, world());
  const cwd = w.workspace('app');
  const { name, folder } = bashSandbox(w, cwd);
  const bash = w.spawnProgram(['cat']);
  const pidFile = w.write(join(w.sandyHome, `sandboxes/.${name}.lock/pid`), `${bash.pid}\n`);
  for (const args of [['--exec', 'true'], ['--start'], ['--reset-sandbox', '--yes'], ['--remove-sandbox', '--yes']]) {
    expect(await w.sandy(args, { cwd })).toMatchObject({ code: 1, stderr: expect.stringContaining('bash sandy') });
  }
  expect((await w.sandy(['--stop'], { cwd })).code).toBe(4);
  await w.sandy(['--gc', '--yes']);
  expect([read(pidFile), read(folder, '.sandy_last_version')]).toEqual([`${bash.pid}\n`, '1.7.0\n']);
  bash.child.stdin.end();
  expect((await bash.done).code).toBe(0);
  expect((await w.sandy(['--exec', 'true'], { cwd })).code).toBe(0);
});

test("the bash sandy's daemons are listed and stopped, with or without a supervisor, and another home's is named", async () => {
  const w = on(DOCKER, world());
  const docker = async (...args: string[]) => (await w.run(['docker', ...args])).stdout.trim();
  const daemon = async (name: string, workspace: string, pid: number) => {
    const labels = { daemon: true, session: name, workspace_path: workspace, daemon_pid: pid };
    const flags = Object.entries(labels).flatMap(([key, value]) => ['--label', `sandy.${key}=${value}`]);
    const common = ['run', '--detach', '--init', '--network', 'none', '--name', `sandy-${name}`];
    await docker(...common, ...flags, w.env.SANDY_BASE_IMAGE, 'sleep', '120');
    w.defer(() => docker('rm', '--force', `sandy-${name}`));
  };
  const [supervisor, bystander] = [w.spawnProgram(['cat']), w.spawnProgram(['cat'])];
  const [held, rebooted] = [w.workspace('held'), w.workspace('rebooted')];
  const { name } = bashSandbox(w, held);
  w.write(join(w.sandyHome, `sandboxes/.${name}.lock/pid`), `${supervisor.pid}\n`);
  await Promise.all([
    daemon(name, held, supervisor.pid),
    daemon(bashSandbox(w, rebooted).name, rebooted, bystander.pid),
    daemon('far-22222222', '/far', bystander.pid),
  ]);
  const running = () => docker('ps', '--filter', 'name=sandy-(held|rebooted|far)-', '--format', '{{.Names}}');

  expect((await w.sandy(['--list'])).stdout.match(/bash sandy/g)).toHaveLength(2);
  expect(JSON.parse((await w.sandy(['--print-state', 'light'])).stdout).sandboxes).toMatchObject([
    { state: 'bash' },
    { state: 'bash' },
  ]);
  expect((await w.sandy(['--stop', '--dry-run'], { cwd: rebooted })).code).toBe(0);
  expect((await running()).split('\n')).toHaveLength(3);
  const { stdout, stderr } = await w.sandy(['--stop-all', '--yes']);
  expect(stdout).toContain('Stopped: 2. Failed: 0.');
  expect([await running(), (await supervisor.done).code]).toEqual(['sandy-far-22222222', 143]);
  await w.run(['sh', '-c', /runs in \/far\. To end it: (.*)/.exec(stderr)?.[1] ?? '']);
  bystander.child.stdin.end();
  expect([await running(), (await bystander.done).code]).toEqual(['', 0]);
});
