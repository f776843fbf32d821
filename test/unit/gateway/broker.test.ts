import fc from 'fast-check';
import { expect, test } from 'vitest';
import { brokerRequest } from '../../../src/gateway/broker.ts';
import { Refusal } from '../../../src/gateway/failure.ts';
import { loadAccounts } from '../../../src/gateway/github/accounts.ts';
import { judgeApi, judgeGit, repositoryOf } from '../../../src/gateway/github/rules.ts';
import { world } from '../../lab/index.ts';

const broker = {
  routes: [
    { name: 'openai', upstream: 'https://models.example.com/v1/', secret: 'KEY', header: 'authorization' as const },
  ],
  secrets: { KEY: 'real' },
};

test("no path takes a key to another origin, or above the provider's base", () => {
  const pieces = fc.constantFrom('/', '//', '..', '%2e', '.', '@', 'evil.com', '\\', '?', '#', ':', 'a');
  const property = fc.property(fc.array(pieces), (rest) => {
    try {
      const { target, path, credential } = brokerRequest(broker, `/openai/${rest.join('')}`);
      expect([target.host.text, target.port, credential]).toEqual([
        'models.example.com',
        443,
        ['authorization', 'Bearer real'],
      ]);
      expect(new URL(`https://x${path}`).pathname).toMatch(/^\/v1\//);
    } catch (error) {
      expect(error).toBeInstanceOf(Refusal);
    }
  });
  fc.assert(property, { seed: 5, numRuns: 1000 });
  expect(brokerRequest(broker, '/openai/responses?a=b').path).toBe('/v1/responses?a=b');
});

test("a damaged file of gh's is never quoted in an error", async () => {
  const w = world();
  w.write('.config/gh/hosts.yml', 'github.com:\n  oauth_token: "gho_dummy\n\t: [');
  expect(await loadAccounts({ HOME: w.home, PATH: '', GH_TOKEN: 'from-env' })).toEqual([
    { login: '', token: 'from-env' },
  ]);
});

const plan = { scope: 'workspace' as const, remotes: ['me/app'] };

test.each([
  ...[
    '/user/keys',
    '/USER//keys/',
    '/user/%6beys',
    '/user/gpg_keys',
    '/orgs/o/hooks',
    '/orgs/o/memberships/x',
    '/gists/../user/keys',
  ],
  ...[
    '/repos/me/app',
    '/repos/me/app/keys',
    '/repos/me/app/keys.json',
    '/repositories/1/hooks',
    '/repos/me/app/collaborators/x',
  ],
  ...[
    '/repos/me/app/actions/secrets/A',
    '/repos/me/app/environments/a%2Fb/secrets/A',
    '/repos/me/app/actions/runners/registration-token',
  ],
  ...[
    '/repos/me/app/transfer',
    '/repos/me%2Fapp/x/keys',
    '/repos/me/other/contents/a',
    '/repos/me/other/git/refs',
    '/app/installations/1/access_tokens',
  ],
])('a write to %s is refused, unless the scope is all', (path) => {
  expect(judgeApi(plan, path, true).refusal).toContain('SANDY_GITHUB=all');
  expect(judgeApi(plan, path, false).refusal).toBeUndefined();
  expect(judgeApi({ ...plan, scope: 'all' }, path, true).refusal).toBeUndefined();
});

test.each([
  '/graphql',
  '/repos/me/app/contents/keys/a%20b',
  '/repos/you/lib/issues',
  '/repos/me/app/pulls',
  '/repos/me/keys/issues',
])('a write to %s passes', (path) => expect(judgeApi(plan, path, true).refusal).toBeUndefined());

test("only git's own requests get the token, and a push only to a remote", () => {
  expect(judgeGit(plan, '/Me/App.git/git-receive-pack', true)).toEqual({ owner: 'me' });
  expect(judgeGit(plan, '/you/lib/info/refs?service=git-upload-pack', true)).toEqual({ owner: 'you' });
  expect(judgeGit(plan, '/you/lib/git-receive-pack', true)?.refusal).toContain('you/lib');
  expect(judgeGit(plan, '/me/app.wiki.git/git-receive-pack', true)?.refusal).toBeDefined();
  for (const path of ['/settings/keys', '/me/app/../../you/lib/git-receive-pack', '/you/lib/git-receive-pack?x']) {
    expect(judgeGit(plan, path, true)).toBeUndefined();
  }
});

test.each([
  ['git@github.com:Me/App.git', 'me/app'],
  ['ssh://git@ssh.github.com:443/me/app', 'me/app'],
  ['https://me@github.com/me/app.js/', 'me/app.js'],
  ['https://github.com.example.com/me/app', undefined],
  ['https://example.com/github.com/me/app', undefined],
])('the remote %s is %s', (url, repository) => expect(repositoryOf(url)).toBe(repository));
