import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { liveSandbox, until, world } from '../../lab/index.ts';

test('git clones and pushes over SSH with a key that stays on the host', async () => {
  const w = world({ env: { SANDY_SSH: 'agent' } });
  const inHome = (path: string) => join(w.home, path);
  const server = w.host('git.example.com');
  mkdirSync(inHome('.ssh'));
  for (const key of ['.ssh/id_work', 'host_key'])
    await w.run(['ssh-keygen', '-q', '-t', 'ed25519', '-N', '', '-f', inHome(key)]);
  symlinkSync('id_work', inHome('.ssh/disguised.pub'));
  w.write('.ssh/known_hosts', `git.example.com,[${server.address}]:2222 ${readFileSync(inHome('host_key.pub'))}`);
  const mine = [
    'UseKeychain yes',
    'IdentityAgent ~/elsewhere.sock',
    'IdentityFile ~/.ssh/id_work',
    'IdentitiesOnly yes',
  ];
  w.write('.ssh/config', `Host *\n${mine.join('\n')}\nUser ${userInfo().username}\n`);

  mkdirSync('/run/sshd', { recursive: true });
  const settings = [
    ...[`ListenAddress=${server.address}:22`, `ListenAddress=${server.address}:2222`, `HostKey=${inHome('host_key')}`],
    ...[`AuthorizedKeysFile=${inHome('.ssh/id_work.pub')}`, 'StrictModes=no', 'PidFile=none', `SetEnv=HOME=${w.root}`],
    ...['UsePAM=yes', 'PasswordAuthentication=no', 'KbdInteractiveAuthentication=no'],
  ].map((setting) => `-o${setting}`);
  await w.spawnProgram(server.command(['/usr/sbin/sshd', '-De', '-f', '/dev/null', ...settings])).waitFor(/port 22\./);
  w.env.SSH_AUTH_SOCK = join(w.root, 'agent');
  w.spawnProgram(['ssh-agent', '-D', '-a', w.env.SSH_AUTH_SOCK]);
  await until(() => existsSync(join(w.root, 'agent')));
  await w.run(['ssh-add', inHome('.ssh/id_work')]);
  const remote = w.workspace('remote', { git: true });

  const box = await liveSandbox(w, w.workspace('app'));
  const result = await box.sh(`git clone -q git.example.com:${remote} /tmp/clone && cd /tmp/clone &&
    git push -q ssh://${server.address}:2222${remote} HEAD:topic && ssh -o ProxyCommand=none git.example.com echo direct`);
  expect(result).toMatchObject({ code: 0, stdout: 'direct\n', stderr: '' });
  expect(w.git(remote, 'branch', '--list', 'topic')).toBe('topic');
  expect((await box.sh('ls ~/.ssh')).stdout).toBe('config\nid_work.pub\nknown_hosts\n');

  expect((await box.sh('ssh-add -D')).code).toBe(1);
  expect((await w.run(['ssh-add', '-l'])).stdout).toContain('ED25519');
  w.host('nas.example.com', 'lan');
  expect((await box.sh('ssh nas.example.com')).stderr).toContain('sandy refused nas.example.com:22: private address');
});
