import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { liveSandbox, NATIVE, on, type World, world } from '../../lab/index.ts';
import { type Tool, useTools } from '../../lab/tools.ts';

const TOKEN = 'npm_dummy-host-token-7e2a';
const HOST = 'private.example.com';
const REGISTRY = `https://${HOST}/npm/`;
/** Where most registries keep a tarball, which pnpm leaves out of its lock file, and where GitHub does. */
const TARBALLS = { '@acme/usual': '@acme/usual/-/usual-1.0.0.tgz', '@acme/odd': 'download/@acme/odd/1.0.0/5d1c' };

/** A user whose registry answers nothing without their token, and whose only trust in it is npm's `cafile`. */
async function privateRegistry(env = {}) {
  const w = on(NATIVE, world({ env: { npm_config_registry: undefined, SANDY_CA_CERTS: undefined, ...env } }));
  const files = new Map<string, string | Buffer>();
  for (const [name, path] of Object.entries(TARBALLS)) {
    w.write('pack/package/package.json', JSON.stringify({ name, version: '1.0.0' }));
    const tarball = (await w.run(['tar', '-cz', '-C', 'pack', 'package'])).stdoutBytes;
    const dist = {
      tarball: REGISTRY + path,
      integrity: `sha512-${createHash('sha512').update(tarball).digest('base64')}`,
    };
    const [versions, time] = [{ '1.0.0': { name, version: '1.0.0', dist } }, { '1.0.0': '2020-01-01T00:00:00.000Z' }];
    files
      .set(`/npm/${path}`, tarball)
      .set(`/npm/${name}`, JSON.stringify({ name, 'dist-tags': { latest: '1.0.0' }, versions, time }));
  }
  const asked: string[] = [];
  await w.host(HOST).serve(({ method, url = '', headers, socket }, response) => {
    const isSignedIn = headers.authorization === `Bearer ${TOKEN}` && socket.localPort === 443;
    const file = method === 'GET' ? files.get(decodeURIComponent(url)) : '{}';
    asked.push(`${method} ${decodeURIComponent(url)} ${isSignedIn ? 'signed in' : 'anonymous'}`);
    response
      .writeHead(!isSignedIn ? 401 : file ? 200 : 404, { 'content-type': 'application/json' })
      .end(isSignedIn ? file : '{}');
  });
  const cafile = w.write('ca.pem', readFileSync(process.env.SANDY_CA_CERTS ?? '', 'utf8'));
  const settings = [`@acme:registry=${REGISTRY}`, `//${HOST}/npm/:_authToken=${TOKEN}`, `cafile=${cafile}`];
  w.write('.npmrc', [...settings, 'audit=false', 'update-notifier=false'].join('\n'));
  return { w, asked };
}

function project(w: World, name: string, files = {}): string {
  const dependencies = { '@acme/usual': '^1.0.0', '@acme/odd': '^1.0.0' };
  const manifest = JSON.stringify({ name: '@acme/app', version: '1.0.0', dependencies });
  return w.workspace(name, { files: { 'package.json': manifest, ...files } });
}

const PNPM = { lock: 'pnpm-lock.yaml', install: 'pnpm install', again: 'pnpm install --frozen-lockfile' };
const HOOKED = { files: { '.pnpmfile.cjs': 'exports.hooks = {};' }, install: 'npm exec -c "pnpm install"' };

test.for([
  { name: 'npm', lock: 'package-lock.json', install: 'npm install', again: 'npm ci' },
  { name: 'pnpm 10', tool: 'pnpm-10', ...PNPM },
  { name: 'pnpm 11', tool: 'pnpm-11', ...PNPM },
  { name: 'pnpm 12', tool: 'pnpm', ...PNPM },
  { name: 'pnpm 12, with a pnpmfile and started by npm,', tool: 'pnpm', ...PNPM, ...HOOKED },
])(
  "$name installs private packages, writes the host's lock file, and installs from it",
  async ({ tool, files, lock, install, again }) => {
    const { w, asked } = await privateRegistry({ SANDY_EGRESS_STRICT: '1', pnpm_config_update_notifier: 'false' });
    if (tool) useTools(w, tool as Tool, 'node-24.12');
    const outside = project(w, 'outside', files);
    expect(await w.run(['sh', '-c', install], { cwd: outside })).toMatchObject({ code: 0 });
    const expected = readFileSync(join(outside, lock), 'utf8');
    expect(expected).toContain(REGISTRY + TARBALLS['@acme/odd']);

    // Each workspace has caches of its own, so both must download. The second names the registry itself.
    const locked = { ...files, [lock]: expected, '.npmrc': `@acme:registry=${REGISTRY}\n` };
    for (const [cwd, command] of [
      [project(w, 'fresh', files), install],
      [project(w, 'locked', locked), again],
    ]) {
      asked.length = 0;
      const result = await w.sandy(['--exec', 'sh', '-c', command], { cwd });
      expect(result, result.stdout + result.stderr).toMatchObject({ code: 0 });
      expect(readFileSync(join(cwd, lock), 'utf8')).toBe(expected);
      expect(asked).toEqual(
        expect.arrayContaining(Object.values(TARBALLS).map((path) => `GET /npm/${path} signed in`)),
      );
    }
  },
);

test('the token is nowhere inside, and publishes only when the operator says so', async () => {
  const { w, asked } = await privateRegistry();
  const cwd = project(w, 'app');
  const box = await liveSandbox(w, cwd);
  const search = `grep -rls ${TOKEN.replace('7', '[7]')} ~/.npmrc ~/.npm/ /tmp/.sandy /proc/[0-9]*/environ`;
  expect((await box.sh(`npm view @acme/odd version; ${search}`)).stdout).toBe('1.0.0\n');
  expect((await box.sandy('--print-plan')).stdout).not.toContain(TOKEN);
  expect((await box.sh('npm publish')).stderr).toMatch(/npm error .*sandy refused .*SANDY_NPM_TOKENS=publish/);
  expect((await box.sh(`npm token list --registry ${REGISTRY}`)).stderr).toMatch(/npm error .*sandy refused/);
  expect(asked.filter((line) => !line.startsWith('GET /npm/@acme/'))).toEqual([]);
  expect((await box.end()).stderr).toContain(`Your npm login for ${REGISTRY} stays on the host`);

  const published = await w.sandy(['--exec', 'npm', 'publish'], { cwd, env: { SANDY_NPM_TOKENS: 'publish' } });
  expect([published.code, asked.at(-1)]).toEqual([0, 'PUT /npm/@acme/app signed in']);
  const withheld = await w.sandy(['--exec', 'npm', 'view', '@acme/usual'], { cwd, env: { SANDY_NPM_TOKENS: 'off' } });
  expect([withheld.code, asked.at(-1)]).toEqual([1, 'GET /npm/@acme/usual anonymous']);
  expect(withheld.stderr).toContain('SANDY_NPM_TOKENS is off');
});
