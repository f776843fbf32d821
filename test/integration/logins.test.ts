// What a launch does with a login that it finds in the sandbox's state.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../src/store/identity.ts';
import { world } from '../lab/index.ts';
import { supervised } from './supervised.ts';

const STORED = 'claude/.credentials.json';
const login = (refreshToken: string) => ({ claudeAiOauth: { accessToken: 'access', refreshToken } });
const [HOSTS, OWN] = [login('of-the-host'), login('made-inside')];
const MCP = { mcpOAuth: { tracker: { refreshToken: 'made-inside' } } };

test.for([
  { what: "an earlier release's copy", files: { [STORED]: login('since-renewed'), 'logins/claude.lent': '' } },
  {
    what: 'such a copy over a login made inside',
    files: { [STORED]: HOSTS, 'logins/claude.lent': '', 'logins/claude.own': OWN },
    left: OWN,
  },
  { what: 'a copy with no mark', files: { [STORED]: HOSTS } },
  { what: 'such a copy with a sign-in added to it', files: { [STORED]: { ...HOSTS, ...MCP } }, left: MCP },
  { what: 'a login made inside', files: { [STORED]: OWN }, left: OWN },
])('of $what, only what was made inside stays', async ({ files, left }) => {
  const w = world();
  const sandbox = join(w.sandyHome, 'sandboxes', identifySandbox(join(w.root, 'shop')).id);
  const hostFile = w.write('.claude/.credentials.json', JSON.stringify(HOSTS));
  for (const [path, content] of Object.entries(files)) w.write(join(sandbox, path), JSON.stringify(content));
  await supervised(w);
  const stored = join(sandbox, STORED);
  expect(existsSync(stored) ? JSON.parse(readFileSync(stored, 'utf8')) : undefined).toEqual(left);
  expect(JSON.parse(readFileSync(hostFile, 'utf8'))).toEqual(HOSTS);
});
