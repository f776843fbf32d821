import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, statSync, symlinkSync, unlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { approvalPath, isApproved, saveApproval } from '../../../src/config/approvals.ts';
import { buildApproval } from '../../../src/config/build-approval.ts';
import { parseConfigFile } from '../../../src/config/file.ts';
import { configFrom, extraEnv, readSources } from '../../../src/config/load.ts';
import { noteRestrictions } from '../../../src/config/restrictions.ts';
import { createContext } from '../../../src/host/context.ts';
import { Log } from '../../../src/host/log.ts';
import { egressMode } from '../../../src/plan/network.ts';
import { sha256 } from '../../../src/shared/hash.ts';
import { world } from '../../lab/index.ts';

const SSH_AGENT_HASH = '46c0c4c74faf20f4291ea755e5f2979189039efc4d0163929bdd28f54784d365';

function machine(host: string, files: Record<string, string>, env = {}) {
  const w = world();
  w.write('.sandy/config', host);
  const cwd = w.workspace('app', { files });
  const context = createContext({ HOME: w.home, ...env }, new Log());
  const sources = () => readSources(context, cwd);
  return { w, cwd, context, sources, config: (approved = false) => configFrom(context, sources(), { approved }) };
}
const judged = (host: string, own: string, env = {}) => machine(host, { '.sandy/config': own }, env);
const pairs = (bytes: Buffer) => parseConfigFile('f', bytes).settings.map(({ name, text }) => [name, text]);

describe('a file', () => {
  test('gives the same settings however it was saved', () => {
    const space = fc.constantFrom('', ' ', '\t');
    const encodings = [
      (text: string) => Buffer.from(text),
      (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
      (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
    ];
    const style = fc.record({
      bom: fc.constantFrom('', '\uFEFF'),
      lead: fc.constantFrom('', '  ', 'export ', '\texport  '),
      before: space,
      after: space,
      quote: fc.constantFrom('', '"', "'"),
      comment: fc.constantFrom('', ' ', ' # it\'s "so"'),
      end: fc.constantFrom('\n', '\r\n', '\r'),
      final: fc.boolean(),
      encode: fc.constantFrom(...encodings),
    });
    fc.assert(
      fc.property(style, fc.stringMatching(/^[a-zé][\w=#/$é-]*$/), (s, value) => {
        const line = `${s.lead}KEY_1${s.before}=${s.after}${s.quote}${value}${s.quote}${s.comment}`;
        const text = `${s.bom}# note${s.end}${s.end}${line}${s.final ? s.end : ''}`;
        expect(pairs(s.encode(text))).toEqual([['KEY_1', value]]);
      }),
      { seed: 4 },
    );
  });

  test('gets a message for each line that cannot be used', () => {
    const { sources } = judged('', 'sandy_model=x\nSANDY_EGRES_STRICT=1\n// SANDY_MEM=8g\nOWN_KEY="hush\n');
    const messages = sources().problems.map(({ message }) => message.replace(/^.*\//, ''));
    expect(messages.sort()).toEqual([
      'config:1: sandy_model is ignored. Did you mean SANDY_MODEL?',
      'config:2: SANDY_EGRES_STRICT is ignored. Did you mean SANDY_EGRESS_STRICT?',
      'config:3 is ignored: it is not a setting. Write it as SANDY_MEM=value.',
      'config:4 is ignored: its quotes do not enclose the whole value. Write it as OWN_KEY=value.',
    ]);
    expect(judged('', '\nSANDY_EFFORT=hgh').config).toThrow(
      expect.objectContaining({ message: expect.stringMatching(/config:2/), fix: expect.stringMatching(/=high\?/) }),
    );
  });

  test.each([
    'SANDY_MEM: 8g',
    'SANDY_EGRESS_STRICT="1',
    'SANDY_EGRESS_STRICT',
    'set SANDY_EGRESS_STRICT=1',
    'set -x SANDY_EGRESS_STRICT 1',
    '$env:SANDY_EGRESS_STRICT = "1"',
    'SANDY_HIDE+=.env',
    'SANDY_HIDE=".env",keys',
  ])('is refused at %s, which would leave a setting out', (line) => {
    expect(judged(`# note\n${line}`, '').sources).toThrow(/config:2 cannot be read/);
  });

  test('may have any bytes in a comment, and is refused where a setting is not text', () => {
    const latin = (text: string) => Buffer.from(text, 'latin1');
    const setting = Buffer.from('SANDY_HIDE=schlüssel.pem');
    for (const parts of [
      [latin('# f\xfcr\n'), setting],
      [setting, latin(' # f\xfcr')],
    ])
      expect(pairs(Buffer.concat(parts))).toEqual([['SANDY_HIDE', 'schlüssel.pem']]);
    expect(() => pairs(latin('\nSANDY_HIDE=schl\xfcssel.pem'))).toThrow('f:2 is not valid UTF-8');
    expect(() => pairs(Buffer.from('# note\nSANDY_EGRESS_STRICT=1', 'utf16le'))).toThrow('f:1 holds NUL bytes');
  });

  test.each(['.sandy', '.sandy/config', '.sandy/.secrets', 'app/.sandy', 'app/.sandy/config', 'app/.sandy/.secrets'])(
    'at %s is never taken for absent when it is a broken link or a directory',
    (name) => {
      const { w, sources } = judged('', '');
      const path = join(w.home, name);
      const replace = (make: () => void) => {
        rmSync(path, { recursive: true, force: true });
        make();
      };
      for (const target of ['gone/away', path]) {
        replace(() => symlinkSync(target, path));
        expect(sources).toThrow(`${path} is a dangling symlink to ${target}`);
        unlinkSync(path);
      }
      replace(() => mkdirSync(path));
      if (name.endsWith('.sandy')) expect(sources().host).toEqual([]);
      else expect(sources).toThrow(`${path} is not a regular file`);
    },
  );

  test('is refused when it is huge, a FIFO, or a link out of the workspace', () => {
    expect(judged('', '#'.repeat(2 ** 20 + 1)).sources).toThrow(/over 1 MiB/);
    const { w, cwd, sources, config } = machine('', { own: 'SANDY_MODEL=inside' });
    mkdirSync(join(cwd, '.sandy'));
    symlinkSync('../own', join(cwd, '.sandy/config'));
    symlinkSync(w.write('dotfiles/secrets', 'XAI_API_KEY=abc='), join(w.sandyHome, '.secrets'));
    expect(config()).toMatchObject({ SANDY_MODEL: 'inside', XAI_API_KEY: 'abc=' });
    symlinkSync('../../app2/file', join(cwd, '.sandy/.secrets'));
    w.write('app2/file', '');
    expect(sources).toThrow(/links outside/);
    const piped = judged('', '');
    execFileSync('mkfifo', [join(piped.cwd, '.sandy/.secrets')]);
    expect(piped.sources).toThrow(/not a regular file/);
  });
});

describe('a workspace', () => {
  test.each([
    ['SANDY_EGRESS_PROXY=2', 'SANDY_EGRESS_PROXY=1', true],
    ['', 'SANDY_EGRESS_PROXY=1', false],
    ['SANDY_EGRESS_STRICT=1', 'SANDY_EGRESS_STRICT=Off', true],
    ['', 'export SANDY_EGRESS_NO_ISOLATION = "YES"\r', true],
    ['SANDY_TOOL_AUDIT=1', 'SANDY_TOOL_AUDIT=no', true],
    ['', 'SANDY_TOOL_AUDIT=no', false],
    ['SANDY_EGRESS_LOG=1', 'SANDY_EGRESS_LOG=summary', true],
    ['', 'SANDY_GPU=all', true],
    ['SANDY_MEM=2g', 'SANDY_MEM=3000m', true],
    ['SANDY_MEM=2g', 'SANDY_MEM=1g', false],
    ['SANDY_TOKEN_BUDGET=1000', 'SANDY_TOKEN_BUDGET=1001', true],
    ['SANDY_TOKEN_BUDGET=1000', 'SANDY_TOKEN_BUDGET=999', false],
    ['', 'SANDY_TOKEN_BUDGET=999', false],
    ['', 'SANDY_GITHUB=off', false],
    ['', 'SANDY_NPM_TOKENS=off', false],
    ['', 'SANDY_NPM_TOKENS=publish', true],
    ['SANDY_NPM_TOKENS=off', 'SANDY_NPM_TOKENS=read', true],
    ['', 'SANDY_CODEX_AUTH=oauth', true],
    ['', 'SANDY_GEMINI_AUTH=adc', true],
    ['', 'SANDY_OPENCODE_AUTH=api_key', false],
    ['SANDY_GROK_AUTH=oauth', 'SANDY_GROK_AUTH=oauth', false],
    ['', 'ANTHROPIC_BASE_URL=https://a.example.com', true],
    ['', 'SANDY_AUTO_APPROVE_PRIVILEGED=1\nSANDY_SSH=agent', true],
  ])('on a host with "%s", %j needs approval: %s', (host, own, needed) => {
    const { sources, config } = judged(host, own);
    expect(sources().gated.length > 0).toBe(needed);
    if (needed) expect({ ...config(), SANDY_HIDE: [] }).toEqual(judged(host, '').config());
    if (needed) expect(config(true)).not.toEqual(config());
  });

  test('can never lower the egress mode unapproved', () => {
    const rank = (config) => ['off', 'permissive', 'strict'].indexOf(egressMode(config));
    const lines = ['STRICT=0', 'STRICT=1', 'NO_ISOLATION=0', 'PROXY=1', 'PROXY=0', 'NO_ISOLATION=1'];
    const text = (chosen: string[]) => chosen.map((line) => `SANDY_EGRESS_${line}\n`).join('');
    const hosts = fc.constantFrom([], ['STRICT=1'], ['PROXY=2'], ['STRICT=1', 'PROXY=2']);
    fc.assert(
      fc.property(hosts, fc.shuffledSubarray(lines), (host, own) => {
        expect(rank(judged(text(host), text(own)).config())).toBeGreaterThanOrEqual(host.length > 0 ? 2 : 1);
      }),
      { seed: 4, numRuns: 60 },
    );
    expect(egressMode(judged(text(['NO_ISOLATION=1']), text(['STRICT=1'])).config())).toBe('strict');
  });

  test('ranks between the host and the environment, and only adds to SANDY_HIDE', () => {
    const files = {
      '.sandy/config': 'SANDY_MODEL=b\nCODEX_MODEL=b\nSANDY_HIDE=two\nOWN=b',
      '.sandy/.secrets': 'OWN=c',
    };
    const host = 'SANDY_MODEL=a\nGROK_MODEL=a\nSANDY_HIDE=one, *.pem\nOWN=a';
    const { config, context, sources } = machine(host, files, { CODEX_MODEL: 'env', SANDY_HIDE: 'three', EMPTY: '' });
    expect(config()).toMatchObject({ GROK_MODEL: 'a', SANDY_MODEL: 'b', CODEX_MODEL: 'env' });
    expect(config().SANDY_HIDE).toEqual(['one', '*.pem', 'two', 'three']);
    expect(extraEnv(context, sources(), ['OWN', 'EMPTY', 'UNSET', 'CODEX_MODEL'])).toEqual({
      OWN: 'c',
      EMPTY: '',
    });
  });
});

describe("the bash sandy's approvals", () => {
  test.each([
    ['SANDY_SSH=agent', SSH_AGENT_HASH],
    [
      'SANDY_SSH="agent"\nSANDY_MODEL=x\nSANDY_EGRESS_STRICT=0\nSANDY_ALLOW_HOSTS=a.example.com,*.b.example.com',
      '8e9ac52d3b24f99d1d1d6bd43120e91e19c10895de643c3b6c16ec942acc610f',
    ],
  ])('hash %j alike', (own, hash) => {
    expect(judged('', own).sources().approvals[0]?.hash).toBe(hash);
  });

  test('stay good beside a key that only this sandy gates, and approving that key keeps them good', () => {
    const { w, sources, config } = judged('', 'SANDY_SSH=agent\nSANDY_VENV_OVERLAY=0\nexport SANDY_ALLOW_HOSTS=a.test');
    const file = approvalPath(w.sandyHome, sources().approvals[0]);
    w.write(file, `${SSH_AGENT_HASH}\n`);
    expect(config()).toMatchObject({ SANDY_SSH: 'agent', SANDY_VENV_OVERLAY: true, SANDY_ALLOW_HOSTS: [] });
    for (const approval of sources().approvals) saveApproval(w.sandyHome, approval);
    expect(readFileSync(file, 'utf8').split('\n')[0]).toBe(SSH_AGENT_HASH);
    expect(config()).toMatchObject({ SANDY_SSH: 'agent', SANDY_VENV_OVERLAY: false, SANDY_ALLOW_HOSTS: ['a.test'] });
  });

  test('may cover all gated keys at once, as the first release wrote them', () => {
    const { w, sources } = judged('', 'SANDY_SSH=agent\nSANDY_VENV_OVERLAY=0');
    w.write(approvalPath(w.sandyHome, sources().approvals[0]), sha256('SANDY_SSH=agent\nSANDY_VENV_OVERLAY=0'));
    expect(sources().pending).toEqual([]);
  });

  test('never cover text that was a comment when it was approved', () => {
    const { w, cwd, sources, config } = judged('', 'SANDY_AGENT_ARGS=--a #b');
    for (const approval of sources().approvals) saveApproval(w.sandyHome, approval);
    expect(config().SANDY_AGENT_ARGS).toEqual(['--a']);
    w.write(join(cwd, '.sandy/config'), 'SANDY_AGENT_ARGS="--a #b"');
    expect(config().SANDY_AGENT_ARGS).toEqual([]);
  });

  test('are named when they are a dangling link', () => {
    const { w, sources } = judged('', 'SANDY_SSH=agent');
    const file = approvalPath(w.sandyHome, sources().approvals[0]);
    mkdirSync(dirname(file));
    symlinkSync('gone', file);
    expect(sources).toThrow(`${file} is a dangling symlink`);
  });

  test('are written in its format', () => {
    const { sandyHome } = world();
    const approval = {
      kind: 'passive' as const,
      workspace: '/home/alice/dev/myproject',
      hash: 'ab',
      names: ['SANDY_SSH'],
    };
    saveApproval(sandyHome, approval, new Date(0));
    const path = approvalPath(sandyHome, approval);
    expect(path).toBe(join(sandyHome, 'approvals/passive-d40e207206bf6400.list'));
    expect(readFileSync(path, 'utf8')).toBe(
      'ab\n# workspace: /home/alice/dev/myproject\n# approved:  1970-01-01T00:00:00Z\nSANDY_SSH\n',
    );
    expect(statSync(path).mode & 0o777).toBe(0o600);
    expect([approval, { ...approval, hash: 'cd' }].map((it) => isApproved(sandyHome, it))).toEqual([true, false]);
  });

  test('hash a build context alike', () => {
    const { w, cwd } = machine('', { '.sandy/Dockerfile': `ARG BASE_IMAGE\nFROM \${BASE_IMAGE}\n` });
    expect(buildApproval(cwd).approval.hash).toBe('64d3af961e0657b203d1385f8c87dde0335a99dbdb65492e60d17318462d4cbd');
    for (const name of ['sub/setup.sh', 'config', 'sub/config']) w.write(join(cwd, '.sandy', name), 'echo hi\n');
    const { approval, files } = buildApproval(cwd);
    expect(approval.hash).toBe('9c849ef3378f31d282e0f513054ebed64533ec4f37f8251b8162aa8d7a1d7294');
    expect([...files.keys()]).toEqual(['Dockerfile', 'sub/setup.sh']);
  });
});

test('a base URL with a password is refused, and the error does not repeat it', () => {
  const withUrl = (url: string) => () => machine(`ANTHROPIC_BASE_URL=${url}`, {}).config().ANTHROPIC_BASE_URL;
  expect(withUrl('https://me:hush@models.example.com/v1')).toThrow('"https://********@models.example.com/v1"');
  expect(withUrl('https://models.example.com/@team')()).toBe('https://models.example.com/@team');
});

test("a misspelt variable in the environment is named, and sandy's other variables are not", () => {
  const env = { SANDY_EGRES_STRICT: '1', SANDY_EGRESS_MODE: 'off', SANDY_FROM_CLONE: '1', SANDY_HOME: '~/.sandy' };
  expect(
    judged('', '', env)
      .sources()
      .problems.map(({ message }) => message),
  ).toEqual(['SANDY_EGRES_STRICT in the environment is ignored. Did you mean SANDY_EGRESS_STRICT?']);
});

test("a host's config that a crash has emptied lifts no token budget and lends no npm token", () => {
  const { w, context, config } = judged('SANDY_TOKEN_BUDGET=1000\nSANDY_NPM_TOKENS=off\n', '');
  noteRestrictions(context);
  w.write('.sandy/config', '');
  expect(config()).toMatchObject({ SANDY_TOKEN_BUDGET: 1000, SANDY_NPM_TOKENS: 'off' });
  w.write('.sandy/config', '# no limits\n');
  expect([config().SANDY_TOKEN_BUDGET, config().SANDY_NPM_TOKENS]).toEqual([undefined, 'read']);
});
