// An entry of a list either does what it says, or is refused with the place where it was written.
import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkSettings } from '../../../src/api/planning/check-settings.ts';
import { KEYS } from '../../../src/config/keys.ts';
import { appliedSettings, configFrom, readSources } from '../../../src/config/load.ts';
import { createContext } from '../../../src/host/context.ts';
import { hideMatcher } from '../../../src/protection/hide.ts';
import { world } from '../../lab/index.ts';

function load(line: string) {
  const w = world();
  const cwd = w.workspace('../app');
  w.write('.sandy/config', `SANDY_CHANNELS=telegram\n${line.replace('WORKSPACE', cwd)}\n`);
  const context = createContext({ HOME: w.home });
  const sources = readSources(context, cwd);
  const config = configFrom(context, sources, { approved: false });
  checkSettings(context, config, appliedSettings(context, sources, { approved: false }), cwd);
  return config;
}

// biome-ignore format: a long list of short samples
const REFUSED = {
  SANDY_HIDE: [
    '!keep.pem', '*.pem, !a.pem', '*.{pem,key', '*.{pem}', '*.{pem|key}', '*.(pem,key)', '@(a)', '.*\\.pem$', 'keys\\a.pem',
    '~/app/.env', '$PWD/.env', '../.env', 'WORKSPACE/.env', '.', '/', '.env *.pem', 'a.txt b.txt', 'keys/ certs/', 'a;b',
    '"a", "b"', '[".env"]', '[.env, a]', 'key[0-9', '[[:digit:]]', 'a[9-0]', '{1..500}', '.git/config', 'a/node_modules/b',
  ],
  SANDY_WRITABLE: ['!.nvmrc', '.sandy', '.sandy/config', '.vscode\\a.json'],
  SANDY_ALLOW_LAN_HOSTS: [
    '0.0.0.0/0', '::/0', '10.0.0.1/0', '0.0.0.0/1,128.0.0.0/1', '*', '192.168.1.*', '192.168.1', '10.0.0.1-20', '10/8',
    '10.0.0.0/33', '10.0.0.5:80', '*.lan', '10.0.0.1 10.0.0.2',
  ],
  SANDY_ALLOW_HOSTS: ['*', 'https://a.test', 'a.test b.test', '.a.test', 'a.*.test', '10.0.0.0/8', 'a.test:0', '192.168.1'],
  SANDY_AGENT: ['cluade', 'claude codex'],
  SANDY_AGENT_VERSIONS: ['cluade@2.1.0'],
  SANDY_SKILL_PACKS: ['gstak'],
  SANDY_LOCAL_LLM_HOST: ['localhost:99999'],
  SANDY_PORTS: ['70000'],
  SANDY_MOUNTS: ['~/missing', '~/*'],
  SANDY_EXTRA_ENV: ['AWS_*', 'A B', 'A=1'],
  SANDY_CHANNELS: ['../x'],
  TELEGRAM_ALLOWED_SENDERS: ['@alice', '1 2'],
};

test.each(Object.entries(REFUSED).flatMap(([key, values]) => values.map((value) => [key, value])))(
  '%s=%s is refused with its line',
  (key, value) => expect(() => load(`${key}=${value}`)).toThrow(new RegExp(`^${key} in \\S+config:2 is not valid`)),
);

test.each([
  'SANDY_ALLOW_LAN_HOSTS=10.0.0.0/8, 192.168.1.5, nas.lan, fc00::/7',
  'SANDY_ALLOW_HOSTS=*.a.test, b.test:22, 10.0.0.5:5432, [fd00::1]:80, 1password.com',
  'SANDY_WRITABLE=**, .git/info, .vscode/*.{json,jsonc}',
  'TELEGRAM_ALLOWED_SENDERS=1, 2',
])('%s is taken', (line) => expect(() => load(line)).not.toThrow());

test.each([
  ['*.{pem, key}, .env', ['a/b.pem', 'c.key', '.env'], ['c.txt']],
  ['{a,b/{c,d}}/*.txt', ['a/1.txt', 'b/d/1.txt'], ['b/1.txt']],
  ['key[0-9].[!t]*', ['key1.pem'], ['keyx.pem', 'key1.txt']],
  ['app/[id]/*.ts', ['app/[id]/a.ts'], ['app/x/a.ts']],
  ['docs/My Secrets, {{name}}/a, a (1).pdf', ['docs/My Secrets', '{{name}}/a', 'a (1).pdf'], ['docs/My']],
  ['./!a, b[*], c.d[ ]e', ['!a', 'b*', 'c.d e'], ['a', 'bb']],
  ['schlüssel.pem', ['schlüssel.pem'.normalize('NFD')], ['schlussel.pem']],
])('SANDY_HIDE=%s hides what it says', (globs, hidden, shown) => {
  expect([...hidden, ...shown].filter(hideMatcher(load(`SANDY_HIDE=${globs}`).SANDY_HIDE))).toEqual(hidden);
});

test('a glob for one name matches what it matches in bash', () => {
  const piece = fc.constantFrom('a', 'b', '1', '*', '?', '[ab]', '[!a]', '[0-9]', '[^b1]', '{a,b1}', '{?,[ab]1}');
  const name = fc.stringMatching(/^[ab1]{1,3}$/);
  const glob = fc.array(piece, { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(''));
  const samples = fc.sample(fc.tuple(glob, name), { seed: 7, numRuns: 500 });
  const script = samples.map(
    ([glob, name]) => `r=false; for g in ${glob}; do [[ ${name} == $g ]] && r=true; done; echo $r`,
  );
  const ours = samples.map(([glob, name]) => `${hideMatcher(KEYS.SANDY_HIDE.type.parse(glob, '/home/me'))(name)}\n`);
  expect(ours.join('')).toBe(execFileSync('bash', ['-f'], { input: script.join('\n'), encoding: 'utf8', env: {} }));
});
