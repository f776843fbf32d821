// A workspace's config file as a launch reads it, each key's value, and npm's config file.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { parseConfigFile } from '../../../src/config/file.ts';
import { KEY_NAMES, KEYS } from '../../../src/config/keys.ts';
import { configFrom, readSources } from '../../../src/config/load.ts';
import { readNpmFile } from '../../../src/config/npmrc.ts';
import { createContext } from '../../../src/host/context.ts';
import { SandyError } from '../../../src/shared/errors.ts';
import { type Input, type Parser, textOf } from '../inputs.ts';
import { assertBounded, assertExpected, attempt, emptyFolder, REFUSED } from '../oracles.ts';

const MAX_BYTES = 1 << 20;
const context = createContext({ HOME: emptyFolder('home'), TOKEN: 'secret' });
const workspace = emptyFolder('workspace');
const path = join(emptyFolder('workspace/.sandy'), 'config');

// biome-ignore format: a list of words
const VALUES = [
  '1', 'off', '2', '20', '1.5', '4096', '100000', '8g', '512 MiB', 'all', 'claude,codex', 'go, rust', '~/dev/a', '/srv/b',
  'https://example.com/v1', 'example.com:443', 'registry.example.com:5000/team/app', 'claude@2.1.358', 'claude:lend',
  '3000:80,8080', 'node_modules', 'a/b', '*.{pem,key}', '**/.env*, secrets/[0-9]*', '{a,b}/{1..3}', 'opus[1m]',
];
const TOKENS = [
  ...'=#\'"“”‘’,{}[]()*/.:@$~! \n',
  'export ',
  'SANDY_',
  ' #',
  '..',
  '{a,b}',
  '1',
  'A',
  '_',
  'x=1\n',
  '://',
];

const setting = fc.constantFrom(...KEY_NAMES).chain((name) => {
  const { type } = KEYS[name];
  const valid = [...VALUES, ...(type.choices ?? [])].filter((text) => type.parse(text, '/home') !== undefined);
  return fc.record({ name: fc.constant(name), text: fc.constantFrom(...(valid.length > 0 ? valid : VALUES)) });
});
const layout = fc.record({
  before: fc.constantFrom('', '', '  ', 'export ', '# a note\n', '\n'),
  quotes: fc.constantFrom('', '', '""', "''", '“”'),
  after: fc.constantFrom('\n', '\n', '\r\n', ' # why\n'),
});
const files = (line: fc.Arbitrary<{ name: string; text: string }>) =>
  fc.tuple(fc.array(fc.tuple(line, layout), { minLength: 1, maxLength: 4 }), fc.nat(9)).map(([lines, encoding]) => {
    const text = lines
      .map(([{ name, text }, { before, quotes, after }]) => [before, name, '=', quotes[0], text, quotes[1], after])
      .map((parts) => parts.join(''))
      .join('');
    const expected = lines.map(([{ name, text }]) => [name, text]);
    return { bytes: encoding === 0 ? Buffer.from(`\ufeff${text}`, 'utf16le') : text, expected };
  });

async function checkLaunch(input: Input): Promise<boolean> {
  writeFileSync(path, input.bytes);
  if (input.expected)
    assertExpected(
      input,
      parseConfigFile(path, input.bytes).settings.map(({ name, text }) => [name, text]),
    );
  const loaded = await attempt(SandyError, () => {
    const sources = readSources(context, workspace);
    return { problems: sources.problems, config: configFrom(context, sources, { approved: true }) };
  });
  // A line of one character gets a sentence, and a glob has up to 100 alternatives.
  assertBounded(input, loaded, 128);
  return loaded !== REFUSED && loaded.problems.length === 0;
}

const among = (names: string[]) => setting.filter(({ name }) => names.includes(name));
const stray = fc.record({ name: fc.constantFrom('SANDY_MODLE', 'OTHER', 'a'), text: fc.constantFrom(...VALUES) });
const globs = fc.record({
  name: fc.constantFrom('SANDY_HIDE', 'SANDY_WRITABLE'),
  text: textOf(['a', '*', '**/', '{a,b}', '{1..3}', '[0-9]', '(a)', '/b', ',c']).map((text) => `x${text}`),
});
const npmLine = fc.tuple(
  fc.constantFrom('registry', '@team:registry', '//example.com/:_authToken', 'ca[]', '[section]\nkey'),
  // biome-ignore lint/suspicious/noTemplateCurlyInString: npm's own syntax
  textOf(['https://example.com/', '${TOKEN}', '${UNSET?}', '\\', '"', 'true', ' ; note']),
);

export const parsers: Record<string, Parser> = {
  settings: { maxBytes: MAX_BYTES, tokens: TOKENS, samples: files(setting), check: checkLaunch },
  globs: { maxBytes: MAX_BYTES, tokens: TOKENS, samples: files(globs), check: checkLaunch },
  'names and approvals': {
    maxBytes: MAX_BYTES,
    tokens: TOKENS,
    samples: files(fc.oneof(stray, among(['SANDY_EXTRA_ENV', 'ANTHROPIC_API_KEY', 'SANDY_SSH', 'SANDY_TOKEN_BUDGET']))),
    check: checkLaunch,
  },
  npmrc: {
    maxBytes: MAX_BYTES,
    tokens: [...'=;#[]."\'\\?}\n', '${', '[]', 'null', '{"toString":1}'],
    samples: fc.array(npmLine).map((lines) => ({ bytes: lines.map((line) => `${line.join('=')}\n`).join('') })),
    check(input) {
      writeFileSync(path, input.bytes);
      const values = readNpmFile(context, path);
      assertBounded(input, values, 4);
      return Object.keys(values).length > 0;
    },
  },
};
