import fc from 'fast-check';
import { expect, test } from 'vitest';
import { needsOf, toolsOfScript } from '../../../src/agents/setup/commands.ts';
import { mergeSettings } from '../../../src/agents/setup/merge.ts';
import { secretsIn, withholdKeys, withoutKeys } from '../../../src/agents/setup/secrets.ts';

const settingsWith = (...keys: string[]) =>
  fc.dictionary(
    fc.constantFrom(...keys),
    fc.oneof(
      fc.nat(3),
      fc.dictionary(fc.constantFrom('x', 'y'), fc.oneof(fc.nat(3), fc.array(fc.nat(3))), { noNullPrototype: true }),
    ),
    { noNullPrototype: true },
  );

test("the sandbox's settings follow the host's through any changes, and keep their own keys", () => {
  const property = fc.property(
    settingsWith('own'),
    fc.array(settingsWith('a', 'hooks', 'mcpServers')),
    (own, hosts) => {
      let [settings, last] = [own, {}];
      for (const host of hosts) {
        [settings, last] = [mergeSettings(settings, last, host), host];
        expect(settings).toEqual({ ...own, ...host });
      }
    },
  );
  fc.assert(property, { seed: 18 });
});

test('rules from both sides add up, a server is one whole, and elsewhere the host wins', () => {
  const last = { permissions: { deny: ['gone', 'kept'] }, model: 'old' };
  const own = { permissions: { deny: ['gone', 'kept', 'own'] }, model: 'own', mcpServers: { s: { url: 'u' } } };
  const host = { permissions: { deny: ['kept'] }, model: 'new', mcpServers: { s: { command: 'c' } } };
  expect(mergeSettings(own, last, host)).toEqual({ ...host, permissions: { deny: ['kept', 'own'] } });
});

test.each([
  ['~/bin/guard --fast', ['~/bin/guard'], []],
  ['A=1 python3 "$HOME/my hooks/a.py" 2>/dev/null', ['python3'], ['/h/my hooks/a.py']],
  ['uv run --script ~/a.py && echo ok > ~/log', ['uv'], ['~/a.py']],
  ['jq -r .x | xargs prettier; cat ~/.ssh/id_rsa', ['jq', 'xargs', 'cat'], []],
  ['sh -c "cat /h/private"', ['sh', 'cat'], []],
  ['$UNKNOWN/run.sh', [], []],
  [['node', '--inspect', '/h/server.js', '/h/data'], ['node'], ['/h/server.js']],
])('%s needs its programs and its script, and no other file', (command, programs, scripts) => {
  expect(needsOf(command, (name) => ({ HOME: '/h' })[name])).toEqual({ programs, scripts, folders: [] });
});

test('no command line makes the reader throw', () => {
  const pieces = fc.constantFrom(
    '$',
    '{',
    '}',
    '(',
    ')',
    '"',
    "'",
    '\\',
    '`',
    ' ',
    '\n',
    '|',
    '>',
    '#',
    'a',
    '~/',
    '*',
  );
  const property = fc.property(fc.array(pieces), (line) => {
    const { programs, scripts } = needsOf(line.join(''), () => undefined);
    expect([...programs, ...scripts].join('')).not.toContain('\0');
  });
  fc.assert(property, { seed: 18, numRuns: 2000 });
});

test('a script needs its interpreter and the tools that it calls unchecked', () => {
  expect(toolsOfScript('#!/usr/bin/env bash\nname=$(jq -r .name)\n')).toEqual(['bash', 'jq']);
  expect(toolsOfScript('#!/bin/sh\ncommand -v jq && jq .\n')).toEqual(['/bin/sh']);
});

test('a key is withheld wherever it stands in a text, and prose stays as it is', () => {
  const keys = ['sk-ant-api03-Ab3dEf6hIj9lMn2pQr5t', 'ghp_Ab3dEf6hIj9lMn2pQr5tUv8x', 'no-telling-shape'];
  const around = fc.string({ unit: fc.constantFrom(' ', '"', '=', '\n', ':') });
  const property = fc.property(around, fc.constantFrom(...keys), around, (before, key, after) => {
    expect(withoutKeys(before + key + after, ['no-telling-shape'])).toBe(`${before}sandy-placeholder-withheld${after}`);
  });
  fc.assert(property, { seed: 18 });
  expect(withoutKeys('export GH_TOKEN="0a1b2c3d4e5f6a7b"', [])).not.toContain('0a1b');
  const prose =
    'Set OPENAI_API_KEY=your-key-goes-here, or ghp_xxxxxxxxxxxxxxxxxxxxxxxx. See task-1234567890abcdefghijkl.';
  expect(withoutKeys(prose, ['1'])).toBe(prose);
});

test('in settings, model keys are taken out and other secrets are found', () => {
  const settings = {
    env: { OPENAI_API_KEY: 'plain-value', DB_PASSWORD: 'plain-value', EDITOR: 'nano -w file', env_key: 'SOME_API_KEY' },
    args: ['--api-key', 'plain-value', '--port', '12345678', 'postgres://me:pass@db/app'],
  };
  expect(withholdKeys(settings, [])).toEqual(['env.OPENAI_API_KEY']);
  expect(Object.keys(secretsIn(settings))).toEqual(['env.DB_PASSWORD', 'args.1', 'args.4']);
});

test('a secret is found in a URL and under the less usual names, and a path or a plain URL is none', () => {
  const secrets = {
    query: 'https://mcp.example/mcp?key=abcdefgh123',
    path: 'https://mcp.example/s/Zm9vYmFyMTIzNDU2Nzg5MGFiY2RlZg/mcp',
    DB_PASS: 'plain-value',
    SLACK_WEBHOOK_URL: 'https://hooks.example/one',
    AWS_SECRET_ACCESS_KEY: '/Xb3plainValue+1',
  };
  expect(secretsIn({ ...secrets, SSH_KEY: '/home/ada/key', url: 'https://mcp.example/v1/mcp?mode=readonly' })).toEqual(
    secrets,
  );
});

test('a server that the host has removed goes, even if it was changed inside', () => {
  const last = { mcpServers: { one: { command: 'a' } } };
  expect(mergeSettings({ mcpServers: { one: { command: 'b' } } }, last, {})).toEqual({ mcpServers: {} });
});
