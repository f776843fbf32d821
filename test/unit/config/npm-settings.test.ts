import { execFileSync } from 'node:child_process';
import { rootCertificates } from 'node:tls';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { npmrcText, npmSettings } from '../../../src/config/npm-settings.ts';
import { readNpmrc } from '../../../src/config/npmrc.ts';
import { npmFacts } from '../../../src/facts/network.ts';
import { createContext } from '../../../src/host/context.ts';
import { world } from '../../lab/index.ts';

const OWN_CA = '-----BEGIN CERTIFICATE-----\nb3du\n-----END CERTIFICATE-----';

function machine() {
  const w = world();
  const env = { PATH: process.env.PATH, HOME: w.home, PREFIX: `${w.home}/prefix` };
  return { w, env, context: (more = {}) => createContext({ ...env, ...more }) };
}

test('each setting has the value that npm itself reports, whichever layer holds it', () => {
  const { w, env, context } = machine();
  const keys = ['registry', '@acme:registry', 'https-proxy'];
  const spelling = fc.constantFrom('K=V', ' K = "V" ', "K='V'", 'K=V ; a comment', '# K=V', `K=V\${TAIL}`, '');
  const layer = fc.array(spelling, { minLength: keys.length, maxLength: keys.length });
  const text = (name: string, lines: string[]) =>
    lines.map((line, at) => line.replace('K', keys[at]).replace('V', `https://${name}.example/`)).join('\r\n');
  fc.assert(
    fc.property(layer, layer, fc.subarray(keys), fc.boolean(), (user, global, fromEnv, movesPrefix) => {
      w.write('.npmrc', `${movesPrefix ? 'prefix=~/moved\n' : ''}${text('user', user)}`);
      w.write('prefix/etc/npmrc', text('global', global));
      w.write('moved/etc/npmrc', text('moved', global));
      const names = fromEnv.map((key) => `NPM_CONFIG_${key.replace('-', '_').toUpperCase()}`);
      const more = { TAIL: 'tail/', ...Object.fromEntries(names.map((name) => [name, 'https://env.example/'])) };
      const listed = execFileSync('npm', ['config', 'list', '--json'], { env: { ...env, ...more }, cwd: '/' });
      const { values } = readNpmrc(context(more));
      for (const key of keys) {
        const npms = JSON.parse(String(listed))[key];
        expect(values[key], key).toBe(npms?.includes('.example') ? npms : undefined);
      }
    }),
    { seed: 15, numRuns: 8 },
  );
}, 60_000);

test("npm's built-in file counts, and can move the global one, as Debian's does", () => {
  const { w, context } = machine();
  w.write('npm/bin/npm-cli.js', '', 0o755);
  w.write('npm/npmrc', `globalconfig=${w.write('etc-npmrc', 'strict-ssl=false')}\nregistry=https://built.example/\n`);
  execFileSync('ln', ['-s', 'npm-cli.js', `${w.home}/npm/bin/npm`]);
  expect(npmSettings(context({ PATH: `${w.home}/npm/bin` }))).toMatchObject({
    registry: 'https://built.example/',
    strictSsl: false,
  });
});

test('no token or password is in what a plan gets, and a registry that has one is named', async () => {
  const { w, context } = machine();
  const key = fc.constantFrom('_authToken', '_auth', '_password');
  await fc.assert(
    fc.asyncProperty(fc.stringMatching(/^secret[a-z0-9]{8}$/), key, async (secret, name) => {
      const lines = [
        `registry=https://me:${secret}@mirror.example/npm/?key=${secret}`,
        '@acme:registry=https://acme.example/a/b',
        '@open:registry=https://acme.example/ab/',
        `//acme.example/a/:${name}=${secret}`,
        `https-proxy=http://me:${secret}@proxy.example`,
      ];
      w.write('.npmrc', lines.join('\n'));
      const facts = await npmFacts(context());
      expect(JSON.stringify(facts) + npmrcText(facts)).not.toContain(secret);
      expect(facts.needLogin).toEqual(['https://mirror.example/npm/', 'https://acme.example/a/b']);
    }),
    { seed: 15, numRuns: 20 },
  );
});

test.each([
  ['cafile=~/bundle.pem', {}],
  [`ca=${JSON.stringify(OWN_CA)}`, {}],
  [`ca[]=${JSON.stringify(rootCertificates[0])}\nca[]=${JSON.stringify(OWN_CA)}`, {}],
  ['', { NODE_EXTRA_CA_CERTS: 'bundle.pem' }],
])('of the authorities in spelling %#, a plan gets only those that Node lacks, and no key', async (npmrc, env) => {
  const { w, context } = machine();
  const key = '-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----';
  const bundle = w.write('bundle.pem', [rootCertificates[0], key, OWN_CA].join('\n'));
  w.write('.npmrc', npmrc);
  const more = Object.fromEntries(Object.keys(env).map((name) => [name, bundle]));
  expect((await npmFacts(context(more))).certificates).toEqual([OWN_CA]);
});

// biome-ignore format: one file a line reads as a table
test.each([
  ['//a.example/npm:_authToken=t', [['https://a.example/npm/', 'Bearer', 't']]],
  [`//a.example/:_authToken=\${TOKEN}\n//b.example/:_authToken=\${UNSET}`, [['https://a.example/', 'Bearer', 'set']]],
  ['//a.example/:_auth=dTpw\n//a.example/:_authToken=t', [['https://a.example/', 'Bearer', 't']]],
  [`//a.example/:username=u\n//a.example/:_password=${btoa('p')}`, [['https://a.example/', 'Basic', btoa('u:p')]]],
  ['registry=https://u:p%40@a.example/npm', [['https://a.example/npm/', 'Basic', btoa('u:p@')]]],
  ['registry=http://a.example:4873/\n//a.example:4873/:_auth=dTpw', [['http://a.example:4873/', 'Basic', 'dTpw']]],
  ['registry=http://a.example/\n@s:registry=https://a.example/\n//a.example/:_auth=dTpw', [['https://a.example/', 'Basic', 'dTpw']]],
  ['_authToken=t\n//a.example/:_password=cA==\n//a.example@b.example/:_authToken=t\n//[/:_authToken=t', []],
  ['//a.example/:_authToken="t\\r\\nX-Other: 1"', []],
])('the logins in %j', (npmrc, expected) => {
  const { w, context } = machine();
  w.write('.npmrc', npmrc);
  const { logins } = npmSettings(context({ TOKEN: 'set' }));
  expect(logins.map(({ prefix, scheme, token }) => [prefix, scheme, token])).toEqual(expected);
});
