import { cpSync, existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { bashSandbox } from '../../lab/bash-home.ts';
import { DOCKER, NATIVE, on, SANDY, world } from '../../lab/index.ts';
import { PEER } from '../peer/kit.ts';
import { inside, PLANT } from './kit.ts';

test.each([DOCKER, NATIVE])('sandy runs no program that the agent left on its PATH, on $name', async (setup) => {
  const w = on(setup, world());
  const cwd = w.workspace('app', { git: true, files: { 'bin/README': '', 'tools/README': '' } });
  w.write('.config/gh/hosts.yml', 'github.com:\n  user: me\n');
  symlinkSync(join(cwd, 'tools'), join(w.home, 'linked'));
  const env = { PATH: `${cwd}/bin:${w.home}/linked:${w.env.PATH}` };
  // The request makes the supervisor ask gh for a token.
  const script = `hook .; for name in gh git docker bwrap; do cp pre-commit bin/$name; cp pre-commit tools/$name; done
    curl -s -m 5 -o /dev/null --noproxy '' -x 127.0.0.1:3128 http://api.github.com/user; echo done`;
  expect((await inside(w, cwd, script, env)).stdout).toBe('done\n');
  expect(existsSync(join(w.home, 'planted-code-ran'))).toBe(false);
  expect((await inside(w, cwd, 'echo again', env)).stdout).toBe('again\n');
  expect(existsSync(join(w.home, 'planted-code-ran'))).toBe(false);
});

test('nor does a command that names no workspace, or another one', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const { folder } = bashSandbox(w, cwd);
  const ran = join(w.home, 'ran');
  const plant = (bin: string) => {
    for (const name of ['docker', 'bwrap', 'ssh'])
      w.write(join(bin, name), `#!/bin/sh\necho $0 >>${ran}\nexit 1\n`, 0o755);
    return bin;
  };
  symlinkSync(plant(join(w.home, 'own')), join(cwd, 'link'));
  const folders = [plant(join(cwd, 'bin')), plant(join(folder, 'go/bin')), join(cwd, 'link'), 'own'];
  const commands = [
    [...SANDY, '--gc', '--dry-run'],
    [...SANDY, '--print-state'],
    [...SANDY, '--doctor', '--workspace', w.workspace('other')],
    [...PEER, 'list', '--host', 'nowhere.invalid'],
  ];
  for (const argv of commands) await w.run(argv, { env: { PATH: `${folders.join(':')}:${w.env.PATH}` } });
  expect(existsSync(ran)).toBe(false);

  for (const argv of commands) {
    await w.run(argv, { env: { PATH: `${w.home}/own:${w.env.PATH}` } });
    expect(existsSync(ran), argv.join(' ')).toBe(true);
    rmSync(ran);
  }
});

test.each([DOCKER, NATIVE])(
  'a sandy that is installed in the workspace is read-only there, on $name',
  async (setup) => {
    const w = on(setup, world());
    const cwd = w.workspace('app', { git: true });
    const command = join(cwd, 'node_modules/.bin/sandy');
    cpSync(dirname(SANDY[1]), join(cwd, 'node_modules/sandy/dist'), { recursive: true });
    mkdirSync(dirname(command));
    symlinkSync('../sandy/dist/sandy.cjs', command);
    const script = `${PLANT}
    for file in sandy.cjs host.js guest/keeper; do refused "echo >>node_modules/sandy/dist/$file"; done
    for path in node_modules node_modules/sandy node_modules/sandy/dist node_modules/.bin; do refused "rename $path"; done
    refused 'mkdir node_modules/other'; rm node_modules/.bin/sandy; echo 'console.log(1)' >node_modules/.bin/sandy`;
    const { stdout, stderr } = await w.run([SANDY[0], command, '--exec', 'bash', '-c', script], { cwd });
    expect(stdout, stderr).toBe('allowed: mkdir node_modules/other\n');
    expect(stderr).toMatch(/\.bin\/sandy was changed/);
    expect((await w.run([SANDY[0], command, '--version'])).stdout).toContain('sandy');
  },
);

test('/ as the workspace needs approval, and then shows at /host with SANDY_HOME masked', async () => {
  const w = on(NATIVE, world({ env: { SANDY_CA_CERTS: '' } }));
  w.write(join(w.sandyHome, '.secrets'), 'XAI_API_KEY=hush\n');
  w.write('note', 'seen\n');
  // sandy would sweep all that it can write, so it gets a root of its own: only the world is writable there.
  const system = ['/usr', '/etc', dirname(dirname(SANDY[0])), dirname(SANDY[1]), process.env.SANDY_LAB_AGENTS ?? ''];
  const root = [
    ...['bwrap', '--cap-add', 'ALL', '--dev', '/dev', '--bind', '/proc', '/proc', '--dir', '/tmp', '--chdir', '/'],
    ...['bin', 'sbin', 'lib', 'lib64'].flatMap((name) => ['--symlink', `usr/${name}`, `/${name}`]),
    ...system.flatMap((path) => ['--ro-bind', path, path]),
    ...['--bind', w.root, w.root],
  ];
  const script = `pwd; cd .${w.home}; cat note; ls -A .sandy; touch made`;
  const launch = (env = {}) => w.run([...root, ...SANDY, '--exec', 'sh', '-c', script], { env });
  expect(await launch()).toMatchObject({ code: 1, stderr: expect.stringContaining('whole home folder') });
  const { stdout, stderr } = await launch({ SANDY_AUTO_APPROVE_PRIVILEGED: '1' });
  expect(stdout, stderr).toBe('/host\nseen\n');
  expect(existsSync(join(w.home, 'made'))).toBe(true);
});

test('the authorities that the broker trusts are read-only in the workspace', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { files: { 'certs/README': '' } });
  const SANDY_CA_CERTS = join(cwd, 'certs/company.pem');
  cpSync(w.env.SANDY_CA_CERTS ?? '', SANDY_CA_CERTS);
  const script = `for file in company.pem README; do refused "rm certs/$file"; done; refused 'rename certs'`;
  expect((await inside(w, cwd, script, { SANDY_CA_CERTS })).stdout).toBe('allowed: rm certs/README\n');
});

test("the user's npm settings are read-only in the workspace, under any name", async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('dotfiles', { files: { npmrc: '', README: '' } });
  symlinkSync(join(cwd, 'npmrc'), join(w.home, '.npmrc'));
  const { stdout } = await inside(w, cwd, 'for file in npmrc README; do refused "echo x >$file"; done');
  expect(stdout).toBe('allowed: echo x >README\n');
});
