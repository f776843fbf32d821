import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RegistryRefusal } from '../../../src/gateway/failure.ts';
import { registryRequest } from '../../../src/gateway/npm/broker.ts';
import type { NpmPlan } from '../../../src/gateway/types.ts';

const ROOT = 'https://npm.example.com/';
const NESTED = 'https://npm.example.com/team/';
const ARTIFACTORY = 'https://art.example.com:8443/artifactory/api/npm/repo/';
const GITLAB = 'https://git.example.com/';
const GITLAB_PROJECT = 'https://lab.example.com/api/v4/projects/a%2Fb%2Fc/packages/npm/';
const PREFIXES = [ROOT, NESTED, ARTIFACTORY, GITLAB, GITLAB_PROJECT];
const secrets = Object.fromEntries(PREFIXES.map((prefix) => [prefix, `token-of-${prefix}`]));

function send(method: string, url: string, { access = 'read' as NpmPlan['access'], headers = {} } = {}) {
  const logins = PREFIXES.map((prefix) => ({ prefix, scheme: 'Bearer' as const, secret: prefix }));
  const [, host, path] = /^https:\/\/([^/]*)(.*)$/s.exec(url) ?? [];
  const request = { method, url: path, headers: { host, ...headers } };
  return registryRequest({ access, logins, registries: [ROOT] }, { secrets }, request);
}

function outcome(...request: Parameters<typeof send>): string {
  try {
    return send(...request)?.credential?.length ? 'token' : 'anonymous';
  } catch (error) {
    if (error instanceof RegistryRefusal) return 'refused';
    throw error;
  }
}

// biome-ignore format: one request a line reads as a table
test.each([
  ['GET', `${ROOT}left-pad`, 'token', 'token'],
  ['GET', `${ROOT}@acme%2fui?write=true`, 'token', 'token'],
  ['HEAD', `${ROOT}@acme/ui/-/ui-1.0.0-rc.1.tgz`, 'token', 'token'],
  ['GET', `${ROOT}download/@acme/ui/1.0.0/5d1c`, 'token', 'token'],
  ['GET', `${ROOT}-/whoami`, 'token', 'token'],
  ['POST', `${ROOT}-/npm/v1/security/advisories/bulk`, 'token', 'token'],
  ['GET', `${ARTIFACTORY}@acme/ui/-/@acme/ui-1.0.0.tgz`, 'token', 'token'],
  ['GET', `${GITLAB}api/v4/groups/7/-/packages/npm/@acme%2Fui`, 'token', 'token'],
  ['GET', `${GITLAB_PROJECT}left-pad`, 'token', 'token'],
  ['PUT', `${ROOT}@acme%2fui`, 'refused', 'token'],
  ['PUT', `${ROOT}-/package/@acme%2fui/dist-tags/next`, 'refused', 'token'],
  ['DELETE', `${ROOT}-/package/left-pad/dist-tags/next`, 'refused', 'token'],
  ['DELETE', `${ROOT}left-pad/-rev/3-abc`, 'refused', 'refused'],
  ['PUT', `${ROOT}left-pad/-rev/3-abc`, 'refused', 'refused'],
  ['GET', `${ROOT}-/npm/v1/tokens`, 'refused', 'refused'],
  ['POST', `${ROOT}-/npm/v1/tokens`, 'refused', 'refused'],
  ['PUT', `${ROOT}-/user/org.couchdb.user:me`, 'refused', 'refused'],
  ['GET', `${ROOT}left-pad?_method=PUT`, 'refused', 'refused'],
  ['GET', `${ARTIFACTORY}auth/acme`, 'refused', 'refused'],
  ['GET', `${ARTIFACTORY}%2e%2e/%2e%2e/security/@a/b`, 'refused', 'refused'],
  ['GET', `${GITLAB_PROJECT};/@acme/ui`, 'refused', 'refused'],
  ['GET', 'https://art.example.com:8443/artifactory/api/npm/repository/@acme/ui', 'anonymous', 'anonymous'],
  ['GET', `${GITLAB}api/v4/personal_access_tokens`, 'anonymous', 'anonymous'],
  ['GET', `${GITLAB}api/v4/projects/7/jobs/9/artifacts/app-1.0.0.tgz`, 'anonymous', 'anonymous'],
  ['GET', `${GITLAB}acme/shop.git/info/refs`, 'anonymous', 'anonymous'],
])('%s %s: %s with read, and %s with publish', (method, url, read, publish) => {
  expect([outcome(method, url), outcome(method, url, { access: 'publish' })]).toEqual([read, publish]);
});

test.each([{ 'x-http-method-override': 'PUT' }, { 'x-original-url': '/-/npm/v1/tokens' }, { upgrade: 'websocket' }])(
  'a read with %j is refused',
  (headers) => expect(outcome('GET', `${ROOT}left-pad`, { headers })).toBe('refused'),
);

test("a placeholder is replaced, the sandbox's own token is not, and no session cookie comes back", () => {
  for (const authorization of ['Bearer sandy-placeholder-npm', `Bearer \${NPM_TOKEN}`])
    expect(send('GET', `${NESTED}left-pad`, { headers: { authorization } })).toMatchObject({
      credential: ['Authorization', `Bearer token-of-${NESTED}`],
      withheld: ['set-cookie'],
    });
  const own = send('PUT', `${ROOT}left-pad`, { headers: { authorization: 'Bearer npm_own' } });
  expect(own).toMatchObject({ tls: true, path: '/left-pad' });
  expect(own).not.toHaveProperty('credential');
});

test('whatever is asked, a token goes over TLS to a URL below its own prefix, and with read only to read', () => {
  const hosts = ['npm.example.com', 'NPM.example.com', 'npm.example.com:8443', 'npm.example.com.other.test'];
  const origins = hosts.concat('npm.example.com@other.test', 'art.example.com').map((host) => `https://${host}/`);
  const base = fc.constantFrom(...PREFIXES, ...origins);
  const word = fc.constantFrom('team', 'teams', '@acme/ui', 'ui-1.0.0.tgz', '-', '..', '%2e%2e', '.', '', '\\', '#');
  const method = fc.constantFrom('GET', 'GET', 'HEAD', 'PUT', 'POST', 'PATCH', 'DELETE');
  let lent = 0;
  const property = fc.property(method, base, fc.array(word, { maxLength: 4 }), (verb, start, words) => {
    const url = start + words.join('/');
    if (outcome(verb, url) !== 'token') return;
    lent++;
    const { target, tls, path, credential } = send(verb, url) ?? expect.unreachable();
    const reached = new URL(`${tls ? 'https' : 'http'}://${target.host.text}:${target.port}${path}`).href;
    const prefix = credential?.[1].replace('Bearer token-of-', '') ?? '';
    expect(reached.slice(0, prefix.length)).toBe(prefix);
    expect(['GET', 'HEAD']).toContain(verb);
  });
  fc.assert(property, { seed: 18, numRuns: 3000 });
  expect(lent).toBeGreaterThan(50);
});
