// A running sandbox keeps its settings, and says so to a command that asks for others.
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { liveSandbox, NATIVE, on, world } from '../../lab/index.ts';

test('a config file that changed after the start is named, until the sandbox is started again', async () => {
  const w = on(NATIVE, world());
  await w.model(() => ({ text: 'An answer' }));
  const cwd = w.workspace('app', { files: { '.env': 'secret\n', '.sandy/config': '' } });
  const sandy = (...args: string[]) => w.sandy(args, { cwd });
  w.defer(() => sandy('--stop'));
  await sandy('--start');
  expect(await sandy('--exec', 'true')).toMatchObject({ code: 0, stderr: '' });

  w.write(join(cwd, '.sandy/config'), 'SANDY_HIDE=.env\n');
  const stderr = expect.stringContaining(`lacks your change to ${cwd}/.sandy/config. End it with sandy --stop`);
  expect(await sandy('--start')).toMatchObject({ code: 0, stderr });
  expect(await sandy('--exec', 'cat', '.env')).toMatchObject({ code: 0, stdout: 'secret\n', stderr });

  await sandy('--stop');
  await sandy('--start');
  expect(await sandy('--exec', 'sh', '-c', 'cat .env 2>/dev/null')).toMatchObject({ stdout: '', stderr: '' });
});

test("strict mode from the environment, and an edit behind the host's symlink, are named too", async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  w.write('.sandy/.secrets', '', 0o600);
  symlinkSync(w.write('dotfiles/sandy', ''), join(w.sandyHome, 'config'));
  const box = await liveSandbox(w, cwd);
  const strict = await w.sandy(['--exec', 'true'], { cwd, env: { SANDY_EGRESS_STRICT: '1' } });
  expect(strict.stderr).toMatch(/^.*SANDY_EGRESS_STRICT had no effect\. End it, and launch again\.\n$/);
  w.write('dotfiles/sandy', 'SANDY_EGRESS_STRICT=1\n');
  expect((await box.sh('true')).stderr).toContain(`lacks your change to ${w.sandyHome}/config.`);
  await box.end();
});
