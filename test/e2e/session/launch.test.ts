import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { VERSION } from '../../../src/shared/release.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { DUMMY_KEYS, leftovers, runThenReport, until, world } from '../../lab/index.ts';

const PROMPT = /bypass permissions on/;

describe('Claude Code in tmux', () => {
  test('opens at its prompt, resumes the next time, and starts afresh with --new', async () => {
    const w = world();
    const cwd = w.workspace('my.app v2', { git: true });
    await w.model(() => ({ text: 'The first answer' }));

    const first = w.terminal([], { cwd });
    await first.waitFor(PROMPT);
    await first.waitFor(/sandy · claude · my\.app v2 · session.* 1 client /);
    first.type('hello');
    await first.waitFor(/hello/);
    first.press('Enter');
    await first.waitFor(/The first answer/);
    first.type('/exit');
    await first.waitFor(/\/exit/);
    first.press('Enter');
    expect(await first.exited()).toBe(0);
    expect(await leftovers(w)).toEqual([]);

    const second = w.terminal([], { cwd });
    await second.waitFor(/The first answer/);
    await second.close();
    expect(await leftovers(w)).toEqual([]);

    const third = w.terminal(['--new'], { cwd });
    await third.waitFor(PROMPT);
    expect(third.screen()).not.toContain('The first answer');
    process.kill(third.pid, 'SIGTERM');
    expect(await third.exited()).toBe(143);
    expect(await leftovers(w)).toEqual([]);

    const picker = w.terminal(['--resume'], { cwd });
    await picker.waitFor(/Resume/i);
  });

  test.each(['socket', 'stdio'])('outlives a crash of the guest, over %s', async (link) => {
    const w = world({ env: { SANDY_LINK: link } });
    const cwd = w.workspace('app');
    await w.model(() => ({ text: 'Still here' }));
    const terminal = w.terminal([], { cwd });
    await terminal.waitFor(PROMPT);
    const pids = async () =>
      (await w.sandy(['--exec', 'sh', '-c', 'pgrep -x sandy-guest; pgrep -x claude'], { cwd })).stdout.split('\n');
    const [guest, claude] = await pids();

    expect((await w.sandy(['--exec', 'sh', '-c', `kill -KILL ${guest}; sleep 5`], { cwd })).stderr).toContain(
      'ended before the command did',
    );
    const after = await pids();
    expect(after[0]).not.toBe(guest);
    expect(after[1]).toBe(claude);
    await until(async () => (await w.sandy(['--exec', 'tmux', 'list-clients'], { cwd })).stdout);
    terminal.type('anyone there');
    await terminal.waitFor(/anyone there/);
    terminal.press('Enter');
    await terminal.waitFor(/Still here/);
  });

  test('a failed start stays readable and gives its status', async () => {
    const w = world();
    const terminal = w.terminal(['--no-such-flag'], { cwd: w.workspace('app') });
    await terminal.waitFor(/unknown option '--no-such-flag'[\s\S]*exited with status 1/);
    terminal.press('Enter');
    expect(await terminal.exited()).toBe(1);
  });
});

test('-p runs a tool call, takes stdin, and prints only the answer', async () => {
  const w = world();
  const cwd = w.workspace('app');
  const model = await w.model(runThenReport('echo $((6 * 7)) | tee answer'));
  const { code, stdout } = await w.sandy(['-p', 'the prompt', '--workspace', cwd], { input: 'from stdin' });
  expect({ code, stdout: stdout.split('\n')[0] }).toEqual({ code: 0, stdout: '42' });
  expect(readFileSync(join(cwd, 'answer'), 'utf8')).toBe('42\n');
  expect(model.heard('the prompt') && model.heard('from stdin')).toBe(true);
});

test('the container has the limits and labels, and the records follow the bash sandy', async () => {
  const w = world({ env: { SANDY_CPUS: '1.5', SANDY_MEM: '1g', SANDY_SESSION_NONCE: 'pinned-nonce' } });
  const cwd = w.workspace('My Project (v2)');
  symlinkSync(cwd, join(w.home, 'alias'));
  const name = identifySandbox(cwd).id;
  const running = w.spawn(['--workspace', '~/alias', '--exec', 'sh', '-c', 'cat /etc/sandy-session.json; cat']);
  await running.waitFor(/^}/m);

  const [container] = JSON.parse((await w.run(['docker', 'inspect', `sandy-${name}`])).stdout);
  expect(container.HostConfig).toMatchObject({
    NanoCpus: 1.5e9,
    Memory: 1 << 30,
    PidsLimit: 4096,
    NetworkMode: 'none',
    Init: true,
  });
  expect(container.Config.Labels['sandy.managed']).toBe('true');
  expect(JSON.parse(running.stdout())).toMatchObject({
    schema: 1,
    egress_mode: 'permissive',
    workspace: `${w.home}/My Project (v2)`,
    session_nonce: 'pinned-nonce',
    permission_mode: 'bypassPermissions',
  });
  const sandbox = join(w.sandyHome, 'sandboxes', name);
  expect(readFileSync(join(sandbox, 'sandy-session.json'), 'utf8')).toBe(running.stdout());
  expect(readFileSync(join(w.sandyHome, 'sandboxes', `.${name}.lock/pid`), 'utf8')).toBe(`${running.pid}\n`);
  expect(
    readFileSync(join(sandbox, 'WORKSPACE.json'), 'utf8')
      .replace(/\d{4}-[\d-]+T[\d:]{8}Z/g, 'T')
      .split('\n'),
  ).toEqual([
    '{',
    '  "schema_version": 1,',
    `  "sandbox_name": "${name}",`,
    `  "workspace_path": "${cwd}",`,
    `  "workspace_path_uncanonicalized": "${w.home}/alias",`,
    '  "first_seen_at": "T",',
    '  "last_seen_at": "T",',
    `  "sandy_version_first": "${VERSION}",`,
    `  "sandy_version_last": "${VERSION}"`,
    '}',
    '',
  ]);

  const second = await w.sandy(['-p', 'hi'], { cwd });
  expect(second).toMatchObject({ code: 1, stdout: '' });
  expect(second.stderr).toMatch(new RegExp(`already running .*pid ${running.pid}.*\n.*--shell`));
  const otherHome = await w.sandy(['--exec', 'true'], { cwd, env: { SANDY_HOME: join(w.root, 'other') } });
  expect(otherHome.stderr).toContain('another SANDY_HOME');
  running.child.stdin.end();
  expect((await running.done).code).toBe(0);
});

test('commands started together share one sandbox, and all finish', async () => {
  const w = world();
  const cwd = w.workspace('app');
  const script = 'touch /tmp/here-$0; until [ $(ls /tmp/here-* | wc -l) = 4 ]; do sleep .05; done; sleep .$0; echo $0';
  const results = await Promise.all(
    ['1', '3', '5', '7'].map((n) => w.sandy(['--exec', 'sh', '-c', script, n], { cwd })),
  );
  expect(results.map(({ code, stdout }) => `${code} ${stdout}`)).toEqual(['0 1\n', '0 3\n', '0 5\n', '0 7\n']);
  expect(await leftovers(w)).toEqual([]);
});

test('a reader that leaves ends the command, and a background job does not hold sandy', async () => {
  const w = world();
  const cwd = w.workspace('app');
  const running = w.spawn(['--exec', 'yes'], { cwd });
  await running.waitFor(/y/);
  running.child.stdout.destroy();
  expect((await running.done).code).toBe(141);
  expect(await w.sandy(['--exec', 'sh', '-c', 'sleep 600 & echo done'], { cwd })).toMatchObject({
    code: 0,
    stdout: 'done\n',
  });
});

test('--print-plan prints no secret, needs no engine and changes nothing', async () => {
  const w = world({ env: { DOCKER_HOST: 'unix:///nonexistent' } });
  const cwd = w.workspace('app');
  const { code, stdout } = await w.sandy(['--print-plan', '-p', 'hi', '--', '--new'], { cwd });
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    command: { kind: 'headless' },
    guest: { agents: [{ name: 'claude', args: ['-p', 'hi', '--new'] }] },
    secrets: { ANTHROPIC_API_KEY: '[redacted]' },
  });
  expect(stdout).not.toContain(DUMMY_KEYS.ANTHROPIC_API_KEY);
  expect([readdirSync(w.home), readdirSync(cwd)]).toEqual([['app'], []]);
});

describe('an error names its cause and its fix', () => {
  test('for a missing workspace', async () => {
    const w = world();
    const { code, stderr } = await w.sandy(['--workspace', 'nowhere', '--exec', 'true']);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/nowhere is not a folder.*\n.*Check the path/)]);
    expect(existsSync(w.sandyHome)).toBe(false);
  });

  test('for no terminal', async () => {
    const w = world();
    expect((await w.sandy([], { cwd: w.workspace('app') })).stderr).toMatch(/needs a terminal.*\n.*Add -p "PROMPT"/);
  });

  test('for a failed build, after which the good image still runs', async () => {
    const w = world();
    const cwd = w.workspace('app');
    const failed = await w.sandy(['--exec', 'true'], { cwd, env: { SANDY_BASE_IMAGE: 'localhost:1/absent' } });
    expect(failed).toMatchObject({ code: 1, stdout: '' });
    expect(failed.stderr).toMatch(/Building the base image failed.*\n.*SANDY_BASE_IMAGE/);
    expect(await leftovers(w)).toEqual([]);
    expect(await w.sandy(['--exec', 'true'], { cwd })).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining('Building'),
    });
  });
});
