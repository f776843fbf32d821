import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { caselessDisk, DOCKER, liveSandbox, NATIVE, on, until, world } from '../../lab/index.ts';
import { expectHostGitIsSafe, inside, PLANT } from './kit.ts';

const STDIO = { ...DOCKER, name: 'docker over stdio', link: 'stdio' as const };

test.each([NATIVE, STDIO])('a write by another spelling is undone and said, on $name', async (setup) => {
  const w = on(setup, world({ env: { SANDY_HIDE: '.env, schl\u00fcssel.pem' } }));
  await caselessDisk(w, join(w.home, 'app'));
  const files = { '.envrc': 'mine\n', '.vscode/tasks.json': '{}', '.sandy/config': 'SANDY_EGRESS_STRICT=1\n' };
  const cwd = w.workspace('app', { git: true, files: { ...files, '.ENV': 'hush', 'schlu\u0308ssel.pem': 'hush' } });
  const read = (name: string) => readFileSync(join(cwd, name), 'utf8');
  const box = await liveSandbox(w, cwd);
  expect(box.supervisor.stderr()).toMatch(/can read hidden files by another spelling of their names: \.ENV, schl/);

  const planted = await box.sh(
    `${PLANT}
     cat .ENV schl*; refused 'echo >>.envrc'; echo ordinary >work.txt
     echo evil >>.ENVRC; printf '[core]\\nfsmonitor = %s\\n' "$payload" >>.git/CONFIG; hook .GIT/hooks
     : >.SANDY/config; mkdir -p sub/.CLAUDE; echo {} >sub/.CLAUDE/Settings.JSON`,
  );
  expect(planted.stdout, planted.stderr).toBe('');
  for (const said of [
    /\.envrc was changed/,
    /config sets core\.fsmonitor/,
    /pre-commit is new/,
    /\.sandy\/config was changed/,
  ])
    await box.supervisor.waitFor(said);
  expect([read('.envrc'), read('.sandy/config')]).toEqual([files['.envrc'], files['.sandy/config']]);
  expectHostGitIsSafe(w, cwd);

  // The user's own edit cannot be told from the agent's, so it takes one command.
  w.write(join(cwd, '.vscode/tasks.json'), '{"mine": 1}');
  await box.supervisor.waitFor(/tasks\.json was changed/);
  expect((await box.sandy('--accept', '--yes', '.vscode')).stdout).toMatch(/\+\{"mine": 1\}/);
  await box.sh('echo evil >.VSCODE/tasks.json; rm .ENVRC');
  await until(() => existsSync(join(cwd, '.vscode/tasks.json')) && read('.vscode/tasks.json') === '{"mine": 1}');

  const { stderr } = await box.end();
  expect(stderr).toMatch(/A sub\/\.CLAUDE\/settings\.json \(Claude Code\)/i);
  expect([read('.envrc'), read('work.txt'), read('.vscode/tasks.json')]).toEqual([
    'mine\n',
    'ordinary\n',
    '{"mine": 1}',
  ]);
  expect(readdirSync(cwd, { recursive: true }).filter((name) => /set-aside/.test(String(name)))).toEqual([]);
});

test('a workspace that holds SANDY_HOME is refused where another spelling would show it', async () => {
  const w = world();
  await caselessDisk(w, join(w.home, 'app'));
  const cwd = w.workspace('app');
  w.sandyHome = join(cwd, 'state');
  w.env.SANDY_HOME = w.sandyHome;
  const refused = await inside(on(NATIVE, w), cwd, 'touch ran');
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/could reach .*state by another spelling/) });
  expect(existsSync(join(cwd, 'ran'))).toBe(false);
});
