import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ENGINES, on, type World, world } from '../../lab/index.ts';
import { useOfflineBase } from '../../lab/offline-base.ts';

const TOKEN = 'npm_dummy-host-token-5d1c';

/** A user whose only trust in the lab's authority is a `cafile` in npm's global settings. */
function companyUser(): World {
  const w = world({ env: { npm_config_registry: undefined, SANDY_CA_CERTS: undefined } });
  w.env.PREFIX = join(w.home, 'prefix');
  w.write('prefix/etc/npmrc', `cafile=${w.write('ca.pem', readFileSync(process.env.SANDY_CA_CERTS ?? '', 'utf8'))}\n`);
  return w;
}

/** Serves one version of whatever is asked for, and records each request. */
async function registry(w: World, name: string, version: string, tarball?: Buffer, more = {}) {
  const asked: string[] = [];
  const host = await w.host(name).serve(({ url = '', headers }, response) => {
    asked.push(`${decodeURIComponent(url)} ${headers.authorization ?? 'anonymous'}`);
    if (url.endsWith('.tgz')) return void response.end(tarball);
    const manifest = { name: decodeURIComponent(url.slice(1)), version, dist: { tarball: `https://${name}/a.tgz` } };
    const versions = { [version]: { ...manifest, ...more } };
    response.end(JSON.stringify({ name: manifest.name, 'dist-tags': { latest: version }, versions }));
  });
  return { asked, address: host.address };
}

test("the native engine installs an agent from its scope's registry, with a cafile in the global settings", async () => {
  const w = companyUser();
  Object.assign(w.env, { SANDY_ENGINE: 'native', SANDY_AGENT: 'gemini', SANDY_AGENT_VERSIONS: undefined });
  const bin = { gemini: 'gemini' };
  w.write('pack/package/package.json', JSON.stringify({ name: '@google/gemini-cli', version: '1.0.0', bin }));
  w.write('pack/package/gemini', '#!/bin/sh\necho installed\n', 0o755);
  const tarball = (await w.run(['tar', '-cz', '-C', 'pack', 'package'])).stdoutBytes;
  await registry(w, 'scope.native.example.com', '1.0.0', tarball, { bin });
  w.write('.npmrc', '@google:registry=https://scope.native.example.com/\n');
  const cwd = w.workspace('app', { files: { '.npmrc': '@google:registry=https://workspace.example.com/\n' } });
  const env = { SANDY_HOME: join(w.root, 'unshared') };
  expect(await w.sandy(['--exec', 'gemini'], { cwd, env })).toMatchObject({ code: 0, stdout: 'installed\n' });
});

test.each(ENGINES)(
  'in strict mode on $name, npm asks each registry for its own names, and a token goes to its own alone',
  async (setup) => {
    const w = on(setup, companyUser());
    const [mirror, acme] = [`mirror.${setup.name}.example.com`, `acme.${setup.name}.example.com`];
    const [general, scoped] = [await registry(w, mirror, '1.0.0'), await registry(w, acme, '2.0.0')];
    const other = await registry(w, `workspace.${setup.name}.example.com`, '3.0.0');
    w.write('.npmrc', `registry=https://${mirror}/\n@acme:registry=https://${acme}/\n//${acme}/:_authToken=${TOKEN}\n`);
    const cwd = w.workspace('app', {
      files: { '.npmrc': `@own:registry=https://workspace.${setup.name}.example.com/` },
    });
    const env = { SANDY_EGRESS_STRICT: '1', npm_config_update_notifier: 'false' };
    const script = `export npm_config_update_notifier=false npm_config_fetch_retries=0
    for name in plain @acme/secret @own/x; do npm view $name version 2>/dev/null || echo refused; done
    grep -rl ${TOKEN.replace('5', '[5]')} ~/.npmrc /tmp/.sandy /proc/[0-9]*/environ 2>/dev/null; true`;

    const first = await w.sandy(['--exec', 'sh', '-c', script], { cwd, env });
    expect(first.stdout).toBe('1.0.0\n2.0.0\nrefused\n');
    expect([general.asked, other.asked]).toEqual([['/plain anonymous'], []]);
    expect(scoped.asked).toEqual([`/@acme/secret Bearer ${TOKEN}`]);
    expect(first.stderr).toContain(`Your npm login for https://${acme}/ stays on the host`);
    expect(await w.sandy(['--exec', 'true'], { cwd, env })).toMatchObject({ code: 0, stderr: '' });
    expect((await w.sandy(['--print-plan'], { cwd, env })).stdout).not.toContain(TOKEN);
  },
);

test("the gateway takes npm's proxy for the registry and for no other host, and strict-ssl is followed", async () => {
  const w = world({ env: { npm_config_registry: undefined, SANDY_CA_CERTS: undefined, PREFIX: '/nonexistent' } });
  const { address } = await registry(w, 'far.example.com', '4.0.0');
  w.dnsName('far.example.com', []);
  await w.host('near.example.com').serve((_, response) => response.end('direct'));
  const tunnels = new Set<string>();
  const proxy = createServer().on('connect', ({ url, headers }, client) => {
    tunnels.add(`${url} ${headers['proxy-authorization']}`);
    const server = connect(443, address, () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
    for (const end of [client, server]) end.on('error', () => end.destroy());
    client.pipe(server).pipe(client);
  });
  await w.host('npm-proxy.example.com', 'lan').listen(proxy, 8080);
  const settings = ['registry=https://far.example.com/', 'https-proxy=http://me:pw@npm-proxy.example.com:8080'];
  w.write('.npmrc', [...settings, 'strict-ssl=false'].join('\n'));
  const script = 'npm view plain version; curl -sk https://near.example.com; grep proxy ~/.npmrc';
  const { stdout } = await w.sandy(['--exec', 'sh', '-c', script], { cwd: w.workspace('app') });
  expect(stdout).toBe('4.0.0\ndirect');
  expect([...tunnels]).toEqual([`far.example.com:443 Basic ${btoa('me:pw')}`]);
});

test("npm inside has the user's preferences, and no setting that names a program", async () => {
  const w = world();
  w.write('.npmrc', 'ignore-scripts=true\nsave-exact = true\ninit-author-name="A; B"\nscript-shell=/opt/mine\n');
  const script = 'for key in ignore-scripts save-exact init-author-name script-shell; do npm config get $key; done';
  const { stdout } = await w.sandy(['--exec', 'sh', '-c', script], { cwd: w.workspace('app') });
  expect(stdout).toBe('true\ntrue\nA; B\nnull\n');
});

test("a registry on the host's loopback stays closed, and the failure names the command that opens it", async () => {
  const w = world({ env: { npm_config_registry: 'http://localhost:4873/' } });
  const view = ['--exec', 'npm', 'view', '--fetch-retries=0', 'plain'];
  expect((await w.sandy(view, { cwd: w.workspace('app') })).stderr).toContain('sandy --allow localhost:4873');
});

test("npm in a build has the user's settings and no token", async () => {
  const w = companyUser();
  await useOfflineBase(w);
  // Before the offline base's npm, the real one records the settings that it would install with.
  const record = 'PATH=/usr/local/bin:/usr/bin npm config list --json $(echo "$@" | grep -o -- "--registry [^ ]*")';
  const script = `#!/bin/sh\n${record} >/opt/npm-saw\ncat $NODE_EXTRA_CA_CERTS >/opt/npm-trusted\nenv >/opt/npm-env\nexec offline-npm "$@"\n`;
  w.write('recording/npm', script, 0o755);
  const steps = 'RUN mv /usr/local/sbin/npm /usr/local/sbin/offline-npm\nCOPY npm /usr/local/sbin/';
  w.write('recording/Dockerfile', `FROM ${w.env.SANDY_BASE_IMAGE}\n${steps}\n`);
  await w.run(['docker', 'build', '-t', 'localhost/recording-base', 'recording']);
  w.env.SANDY_BASE_IMAGE = 'localhost/recording-base';
  const settings = { registry: 'https://mirror.example.com/', '@anthropic-ai:registry': 'https://scope.example.com/' };
  const lines = Object.entries(settings).map((pair) => pair.join('='));
  lines.push(
    'strict-ssl=false',
    'https-proxy=http://proxy.example.com:8080',
    `//scope.example.com/:_authToken=${TOKEN}`,
  );
  w.write('.npmrc', lines.join('\n'));

  const read = async (...files: string[]) =>
    (await w.sandy(['--exec', 'cat', ...files], { cwd: w.workspace('app') })).stdout;
  expect(JSON.parse(await read('/opt/npm-saw'))).toMatchObject({ ...settings, 'strict-ssl': false });
  const seen = await read('/opt/npm-trusted', '/opt/npm-env', '/usr/local/lib/sandy/npmrc');
  expect(seen).toContain(readFileSync(join(process.env.SANDY_LAB_CACHE ?? '', 'authority/cert.pem'), 'utf8'));
  expect(seen).toContain('https_proxy=http://proxy.example.com:8080/');
  expect(seen).not.toContain(TOKEN);
});
