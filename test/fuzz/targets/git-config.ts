// git's config format, against real git, and files that include each other.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { gitConfigText } from '../../../src/shared/git/config-text.ts';
import { type GitSetting, parseGitConfig, readGitConfig, withoutSettings } from '../../../src/workspace/git/config.ts';
import { type Parser, textOf } from '../inputs.ts';
import { assertBounded, assertExpected, emptyFolder } from '../oracles.ts';

const MAX_BYTES = 1 << 20;
/** The parser's cap on the characters that keys repeat from their sections. */
const MAX_KEY_CHARACTERS = 4 << 20;
const TOKENS = [...'[]"\\=#;. \t\n', '\r\n', '\\\n', '\\n', '[a]', '[a "b"]', 'k\n', 'k=v\n', './', 'path=config\n'];
const folder = emptyFolder('git');
const path = join(folder, 'config');

const value = textOf(['v', ' ', '"', '\\', '\n', '#', ';', '=', 'é', '[x]']);
const key = fc
  .tuple(
    fc.constantFrom('core', 'remote', 'a-1'),
    textOf(['.O', '.a b', '."', '.\\', '.]'], 2),
    fc.constantFrom('url', 'k-2'),
  )
  .map(([section, subsection, name]) => `${section}${subsection}.${name}`);
const encoded = fc.array(fc.tuple(key, value)).map((expected) => ({ bytes: gitConfigText(expected), expected }));
const written = fc
  .array(
    fc.oneof(
      fc.constantFrom('[Core]\n', '[a.B] ', '[b "C\\d"]\r\n', '\tFlag\n', '; note\n', '# note \\\n', '\n'),
      textOf(['v', ' ', '\t', '" q;"', '\\\n', '\\t', '\\b', '\\"', '""', ' # note']).map((text) => `Key =${text}\n`),
    ),
  )
  .map((lines) => ({ bytes: `[first]\n${lines.join('')}` }));

/** `undefined` if git refuses the file. */
function askGit(bytes: Buffer): GitSetting[] | undefined {
  writeFileSync(path, bytes);
  const { status, stdout, error } = spawnSync('git', ['config', '--file', path, '--null', '--list'], {
    maxBuffer: 1 << 26,
  });
  if (error) throw error;
  if (status !== 0) return undefined;
  const entries = stdout.toString().split('\0').slice(0, -1);
  return entries.map((entry) => /^([^\n]*)(?:\n(.*))?$/s.exec(entry)).map(([, name, text = 'true']) => [name, text]);
}

/** git 2.45 began to keep the tabs within a value, which earlier releases turn into spaces. */
const withSpaces = (settings: GitSetting[]) => settings.map(([name, text]) => [name, text.replace(/[\t\r]/g, ' ')]);

export const parsers: Record<string, Parser> = {
  text: {
    maxBytes: MAX_BYTES,
    tokens: TOKENS,
    samples: fc.oneof(encoded, written),
    check(input) {
      const text = input.bytes.toString();
      const { settings, whole } = parseGitConfig(text);
      assertExpected(input, whole && settings);
      assertBounded(input, settings, 4, MAX_KEY_CHARACTERS);
      assertBounded(
        input,
        withoutSettings(text, ([name]) => (name.length + input.choice) % 2 === 0),
        1,
        1,
      );
      if (!whole) return false;
      if (text.length > 20_000) return true;
      assert.deepEqual(parseGitConfig(gitConfigText(settings)), { settings, whole });
      // Starting git takes as long as a hundred inputs do.
      const ofGit = input.choice % 8 === 0 && askGit(Buffer.from(text));
      if (ofGit) assert.deepEqual(withSpaces(settings), withSpaces(ofGit));
      return true;
    },
  },
  includes: {
    maxBytes: MAX_BYTES,
    tokens: TOKENS,
    samples: fc
      .tuple(written, fc.array(textOf(['./', '../git/', '/'], 3)), fc.constantFrom('include', 'includeIf "gitdir:~/"'))
      .map(([{ bytes }, ways, section]) => ({
        bytes: `${bytes}[${section}]\npath = ~/absent\n${ways.map((way) => `path = ./${way}config\n`).join('')}`,
      })),
    check(input) {
      writeFileSync(path, input.bytes);
      const { settings, files, partlyRead } = readGitConfig([path], folder);
      assert.ok(files.length <= 100);
      assert.ok(
        settings.length <= input.bytes.length / 2,
        `${input.bytes.length} bytes gave ${settings.length} settings`,
      );
      return partlyRead.size === 0;
    },
  },
};
