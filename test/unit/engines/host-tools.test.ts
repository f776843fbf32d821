import { createHash } from 'node:crypto';
import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import fc from 'fast-check';
import { stringify } from 'smol-toml';
import { describe, expect, onTestFinished, test } from 'vitest';
import { etcFiles } from '../../../src/engines/native/etc-files.ts';
import { placeTools } from '../../../src/engines/native/tools/placement.ts';
import { NO_CACHE, surveyCacheIn } from '../../../src/engines/native/tools/survey-cache.ts';
import { programsNamedIn } from '../../../src/engines/native/tools/system-programs.ts';
import type { Item } from '../../../src/engines/native/tools/types.ts';
import { miseVersionsOnly } from '../../../src/engines/native/tools/version-files.ts';
import { holdsCredential } from '../../../src/shared/credentials.ts';
import type { Mount } from '../../../src/shared/mounts.ts';
import { isWithin } from '../../../src/shared/paths.ts';

const seeded = { seed: 15, numRuns: 300 };
const secret = fc.stringMatching(/^[a-z][0-9][A-Za-z0-9]{14,40}$/);

function scratch(): { root: string; write(path: string, text: string): string } {
  const root = mkdtempSync(join(tmpdir(), 'host-tools-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const write = (path: string, text: string): string => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
    return join(root, path);
  };
  return { root, write };
}

describe('a credential', () => {
  const FORMS = [
    '//npm.example.com/:_authToken=@',
    '_auth = "@"',
    '[registry]\ntoken = "@"',
    '<server>\n<password>\n  @\n</password>',
    '<!-- <passphrase>@</passphrase> -->',
    'systemProp.http.proxyPassword=@',
    '{"apiKey": "@"}',
    'export AWS_SECRET_ACCESS_KEY=@',
    "DB_PASS='@' exec psql",
    'curl -H "Authorization: Bearer @"',
    'index-url = https://me:@@pypi.example.com/simple',
    '  - https://conda.example.com/t/@/private',
  ];

  test('is found in each form that tools store one in, among any other lines', () => {
    const property = fc.property(
      fc.constantFrom(...FORMS),
      secret,
      fc.string(),
      fc.constantFrom('settings' as const, 'program' as const),
      (form, value, other, kind) => holdsCredential(`${other}\n${form.replace('@', value)}\n${other}`, kind),
    );
    fc.assert(property, seeded);
  });

  test.each([
    ['password=hunter2', true, false],
    ['token = parser.next_token()', true, false],
    ['export TOKEN="$(pass show deploy)"', false, false],
    // biome-ignore lint/suspicious/noTemplateCurlyInString: Maven's syntax
    ['<password>${env.PASSWORD}</password>', false, false],
    ['<password>repopwd</password> <privateKey>/path/to/key</privateKey>', false, false],
    ['registry=https://npm.example.com:8443/\nalways-auth=true', false, false],
    ['git clone ssh://git@example.com/x; curl https://$USER:$PASSWORD@example.com', false, false],
  ])('%j counts in settings: %s, and in a program: %s', (text, inSettings, inProgram) => {
    expect([holdsCredential(text, 'settings'), holdsCredential(text, 'program')]).toEqual([inSettings, inProgram]);
  });
});

test("of mise's settings the versions are kept, and no other value", () => {
  const property = fc.property(secret, fc.stringMatching(/^\d\.\d$/), (value, version) => {
    const kept = miseVersionsOnly(
      stringify({
        tools: { node: version, python: [version, { version: '3', install_env: { KEY: value } }] },
        env: { KEY: value },
        tasks: { deploy: { run: value } },
        settings: { github_token: value, experimental: true },
      }),
    );
    expect(kept).toBe(
      stringify({ tools: { node: [version], python: [version, '3'] }, settings: { experimental: true } }),
    );
  });
  fc.assert(property, seeded);
  expect(miseVersionsOnly('[tools')).toBeUndefined();
});

test.each([
  ['#!/opt/venv/bin/python -u\nexec ("/not/a/shell")', ['/opt/venv/bin/python']],
  [`#!/bin/sh\n'''exec' '/a b/python' "$0" "$@"`, ['/bin/sh', '/a b/python']],
  ['#!/usr/bin/env bash\n  exec "$HOME/app/run" "$@"\nexec "$dir/x"\nexec node', ['/usr/bin/env', '/home/me/app/run']],
  ['no shebang\nexec /bin/x', []],
])('the script %j names %j', (script, programs) => {
  expect(programsNamedIn(script, '/home/me')).toEqual(programs);
});

describe('placing tools', () => {
  const state = (name: string, target: string): Mount => ({
    kind: 'bind',
    role: 'state',
    source: `/s/${name}`,
    target,
    readOnly: false,
  });
  const plan = {
    home: '/s',
    guest: { path: ['/h/.local/bin', '/h/go/bin'], homeAliases: ['/home/claude'] },
    mounts: [
      { kind: 'tmpfs', target: '/h', sizeBytes: 1 },
      { kind: 'bind', source: '/h/app', target: '/h/app', readOnly: false },
      state('go', '/h/go'),
      state('uv', '/h/.local/uv'),
    ] satisfies Mount[],
  };
  const path = fc
    .tuple(
      fc.constantFrom('/h', '/h', '/opt', '/home', '/nix'),
      fc.array(fc.constantFrom('.local', 'bin', 'go', 'uv', 'app', 'node', 'sandy', 'claude'), {
        minLength: 1,
        maxLength: 3,
      }),
    )
    .map(([top, names]) => join(top, ...names));
  const item = fc.oneof(
    fc.record({ kind: fc.constant('folder' as const), path, pinned: fc.boolean() }),
    fc.record({ kind: fc.constant('file' as const), path }),
    fc.tuple(path, path).map(([from, to]): Item => ({ kind: 'link', path: from, text: to, destination: to })),
  );
  const place = (items: Item[], isTaken = false) =>
    placeTools(
      { items, entries: [], units: [], managers: {}, omissions: [] },
      { plan, isOvershadowed: () => false, isTaken: () => isTaken },
    );

  test("never covers or enters the sandbox's own places, and mounts nothing writable", () => {
    const own = [
      ...plan.mounts.map(({ target }) => target),
      ...plan.guest.path,
      '/opt/sandy',
      '/opt/node',
      '/home/claude',
    ];
    const property = fc.property(fc.uniqueArray(item, { selector: (one) => one.path, maxLength: 8 }), (items) => {
      const { mounts, links } = place(items);
      expect(mounts.every((mount) => mount.kind === 'bind' && mount.readOnly)).toBe(true);
      for (const target of [...mounts.map((mount) => mount.target), ...links.map((link) => link.path)]) {
        expect(own.filter((needed) => isWithin(target, needed))).toEqual([]);
        expect(['/h/app', '/opt/sandy', '/opt/node'].filter((closed) => isWithin(closed, target))).toEqual([]);
      }
      expect(links.filter((link) => ['/h/go', '/h/.local/uv'].some((kept) => isWithin(kept, link.path)))).toEqual([]);
    });
    fc.assert(property, seeded);
  });

  test('a tool that the sandbox has installed for itself stays its own', () => {
    const tool: Item = { kind: 'folder', path: '/h/.local/uv/tools/ruff', pinned: true };
    expect(place([tool]).mounts).toEqual([
      { kind: 'bind', role: 'tool', source: tool.path, target: tool.path, readOnly: true },
    ]);
    expect(place([tool], true).mounts).toEqual([]);
  });
});

test('of /etc, stock files come along, and of edited ones only those of tools that hold no credential', () => {
  const { root, write } = scratch();
  const stock = { wgetrc: 'a', 'app/stock.conf': 'password = sample', 'app/edited.conf': 'b', 'ssh/ssh_config': 'c' };
  const sums = Object.entries(stock).map(
    ([name, text]) => ` ${write(`etc/${name}`, text)} ${createHash('md5').update(text).digest('hex')}\n`,
  );
  const status = write(
    'status',
    `Package: app\nConffiles:\n${sums.join('')} ${root}/etc/gone ${'0'.repeat(32)} obsolete\n`,
  );
  write('etc/app/edited.conf', 'edited');
  write('etc/app/added.conf', 'added');
  write('etc/php/8/php.ini', 'memory_limit = 1G');
  write('etc/php/8/db.ini', 'mysqli.default_pw = hunter2');
  write('etc/php/closed/open.ini', 'x');
  chmodSync(join(root, 'etc/php/closed'), 0o750);

  const { paths, omissions } = NO_CACHE('etc', (watch) => etcFiles(watch, join(root, 'etc'), status));
  const short = (path: string): string => relative(join(root, 'etc'), path);
  expect(paths.map(short)).toEqual(['wgetrc', 'app/stock.conf', 'php/8/php.ini']);
  expect(omissions.map(({ path, reason }) => `${short(path)}: ${reason}`).sort()).toEqual([
    'app/edited.conf: changed',
    'php/8/db.ini: credential',
    'php/closed/open.ini: credential',
  ]);
});

test('a remembered answer lasts until a file that it looked at changes, appears or the record is damaged', () => {
  const { root, write } = scratch();
  let count = 0;
  const ask = (): number =>
    surveyCacheIn(root)('answer', (watch) => {
      watch(join(root, 'file'));
      return ++count;
    });
  expect([ask(), ask()]).toEqual([1, 1]);
  write('file', 'a');
  expect([ask(), ask()]).toEqual([2, 2]);
  write('file', 'ab');
  expect(ask()).toBe(3);
  write('cache/answer.json', '{"vers');
  expect(ask()).toBe(4);
});
