import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { splitPrompt } from '../../../src/agents/arguments.ts';
import { inside as codex } from '../../../src/agents/codex/inside.ts';
import { writeNoteBlock, writeSkills } from '../../../src/agents/common/instructions.ts';
import { pasteNotice } from '../../../src/agents/common/paste.ts';
import { JSON_SETTINGS, layered } from '../../../src/agents/common/settings-file.ts';
import { TOML_SETTINGS } from '../../../src/agents/common/toml.ts';
import { agentNamed } from '../../../src/agents/index.ts';
import { inside as opencode } from '../../../src/agents/opencode/inside.ts';
import { withoutPrompt } from '../../../src/agents/prompt.ts';
import { readHostSettings } from '../../../src/agents/settings.ts';

function folder() {
  const path = mkdtempSync(join(tmpdir(), 'agents-'));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return path;
}

test.for([
  [['-p', 'hi', '--model', 'm'], 'hi', ['--model', 'm']],
  [['-p', '--a dash'], '--a dash', []],
  [['-p', '--', '--force'], '--force', []],
  [['--prompt=-x'], '-x', []],
  [['-p', '--verbose'], undefined, ['--verbose']],
  [['-p', '--model', 'm', 'two words'], 'two words', ['--model', 'm']],
  [['-p', '--append-system-prompt', 'be brief'], undefined, ['--append-system-prompt', 'be brief']],
])('the prompt of %j', ([args, prompt, options]) => {
  expect(splitPrompt(args)).toEqual({ prompt, options });
});

test.for([JSON_SETTINGS, TOML_SETTINGS])('a rewritten settings file holds exactly the merge (%#)', (format) => {
  const key = fc.constantFrom('a', 'b', 'c.d', '/x "y"');
  const leaf = fc.oneof(fc.string(), fc.boolean(), fc.nat());
  const table = (value) => fc.dictionary(key, value, { noNullPrototype: true });
  const settings = table(fc.oneof(leaf, table(fc.oneof(leaf, table(leaf)))));
  const property = fc.property(settings, settings, (before, change) => {
    const after = layered(before, change);
    expect(format.parse(format.rewrite(format.rewrite('', {}, before), before, after))).toEqual(after);
  });
  fc.assert(property, { seed: 6, numRuns: 100 });
});

test("the user's own skills and notes stay", () => {
  const root = folder();
  const skill = { name: 'ss', description: 'd', body: 'ours' };
  writeSkills(root, [skill]);
  writeFileSync(`${root}/ss/SKILL.md`, 'mine');
  for (const skills of [[skill], []]) writeSkills(root, skills);
  expect(readFileSync(`${root}/ss/SKILL.md`, 'utf8')).toBe('mine');
  for (const note of ['old', 'new $&']) writeNoteBlock(`${root}/ss/SKILL.md`, note);
  expect(readFileSync(`${root}/ss/SKILL.md`, 'utf8')).toBe('<!-- sandy:begin -->\nnew $&\n<!-- sandy:end -->\n\nmine');
});

test.for([
  ['', 'taken', 1],
  ['typed meanwhile', 'unknown', 0],
])('a paste with "%s" beside it is %s', async ([typed, outcome, enters]) => {
  const root = folder();
  const look = { input: /^> (.*)$/, empty: /^$/, busy: /busy/, dialog: /dialog/ };
  let [input, pressed] = ['', 0];
  const pane = {
    screen: async () => `> ${input}`,
    isScrolled: async () => false,
    async paste(text) {
      input = typed + text;
    },
    async pressEnter() {
      pressed++;
      writeFileSync(`${root}/chat.jsonl`, JSON.stringify(input));
    },
  };
  expect(await pasteNotice(look, pane, 'notice', root)).toMatchObject({ outcome });
  expect(pressed).toBe(enters);
});

test.for([
  [false, [], ['--sandbox=read-only']],
  [false, ['-a', 'on-request'], ['--sandbox=read-only']],
  [false, ['-s', 'workspace-write'], []],
  [true, [], ['--dangerously-bypass-approvals-and-sandbox']],
  [true, ['-a', 'on-request'], []],
])('Codex with skipPermissions %s and %j also gets %j', ([skipPermissions, args, added]) => {
  const argv = codex.command({ args, options: { skipPermissions } }, 'interactive');
  expect(argv).toEqual(['codex', '--no-daemon', ...added, ...args]);
});

test.for([
  ['--resume', 'resume', '--continue'],
  ['-m x --resume --yes', 'resume -m x --yes', '--continue -m x --yes'],
  ['--resume id', 'resume id', '--session=id'],
  ['--resume=id', 'resume id', '--session=id'],
  ['-- --resume', '-- --resume', '-- --resume'],
])('%s reaches Codex as %s, and OpenCode as %s', ([given, forCodex, forOpenCode]) => {
  const place = { args: given.split(' '), options: {} };
  expect(codex.command(place, 'interactive').slice(3).join(' ')).toBe(forCodex);
  expect(opencode.command(place, 'interactive').slice(2).join(' ')).toBe(forOpenCode);
});

test.for([
  ['-p go --resume', 'resume --last -- go', '--continue -- go'],
  ['--resume -p go', 'resume --last -- go', '--continue -- go'],
  ['-p go --resume id -m x', '-m x resume id -- go', '-m x --session=id -- go'],
  ['-p --resume=id', 'resume id', '--session=id'],
  ['-p -- --resume', '-- --resume', '-- --resume'],
])('%s reaches headless Codex as %s, and OpenCode as %s', ([given, forCodex, forOpenCode]) => {
  const place = { args: given.split(' '), options: {} };
  expect(codex.command(place, 'headless').slice(4).join(' ')).toBe(forCodex);
  expect(opencode.command(place, 'headless').slice(2).join(' ')).toBe(forOpenCode);
});

test.for([
  ['claude', 'PROMPT --model m', '--model m'],
  ['claude', '--name n --verbose PROMPT', '--name n --verbose'],
  ['claude', '--model=m PROMPT', '--model=m'],
  ['claude', '--add-dir a b -- PROMPT', '--add-dir a b'],
  ['claude', '--unheard-of value --resume id PROMPT', '--unheard-of value --resume id'],
  ['codex', '-c a=b --search PROMPT', '-c a=b --search'],
  ['codex', 'resume id PROMPT', 'resume id'],
  ['codex', 'resume --last PROMPT', 'resume --last'],
  ['gemini', '-i PROMPT -m m', '-m m'],
  ['gemini', '--prompt-interactive=PROMPT -y PROMPT', '-y'],
  ['grok', '-c PROMPT', '-c'],
])('%s %s restarts as %s', ([agent, args, rest]) => {
  expect(withoutPrompt(args.split(' '), agentNamed(agent).promptSyntax).join(' ')).toBe(rest);
});

test('wherever a prompt stands among whole options, only it is taken out', () => {
  const syntax = agentNamed('claude').promptSyntax;
  const options = fc.array(fc.constantFrom(['--verbose'], ['--model', 'm'], ['--name', 'two words'], ['--effort=low']));
  fc.assert(
    fc.property(options, fc.stringMatching(/^[^-]/), options, (before, prompt, after) => {
      expect(withoutPrompt([...before.flat(), prompt, ...after.flat()], syntax)).toEqual([...before, ...after].flat());
    }),
    { seed: 3 },
  );
});

test("the host's settings lose nothing to a missing comma, wherever it is missing", () => {
  const settings = { model: 'm', n: 1, permissions: { deny: ['Read(.env)', 'Bash(a, b)'], allow: [] }, on: true };
  const text = JSON.stringify(settings, null, 2);
  const commas = [...text.matchAll(/,\n/g)];
  expect(commas).toHaveLength(5);
  for (const { index } of commas) {
    const repaired = readHostSettings(text.slice(0, index) + text.slice(index + 1), 'it');
    expect(repaired).toEqual({ settings, warning: expect.stringContaining('lacks a comma') });
  }
  expect(readHostSettings(text.slice(0, 60), 'it').warning).toContain('is not valid JSON');
});

test('Codex loses the model that the bash sandy seeded, and keeps one that is chosen afterwards', async () => {
  const home = folder();
  const config = join(home, '.codex/config.toml');
  const seed = () => codex.seed({ home, workspace: '/w', note: '', skills: [], env: {} });
  mkdirSync(dirname(config));
  writeFileSync(config, 'model = "gpt-5.4"\nsandbox_mode = "danger-full-access"\n');
  await seed();
  expect(readFileSync(config, 'utf8')).not.toContain('gpt-5.4');
  writeFileSync(config, `model = "gpt-5.4"\n${readFileSync(config, 'utf8')}`);
  await seed();
  expect(readFileSync(config, 'utf8')).toContain('gpt-5.4');
});
