import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseArguments } from '../../../src/cli/arguments.ts';
import { COMMANDS, LAUNCH_COMMANDS } from '../../../src/cli/flags.ts';

function parse(...args: string[]) {
  const { flags, rest, exec, command } = parseArguments(args);
  return { flags: Object.fromEntries(flags), rest, exec, command: 'name' in command ? command.name : undefined };
}

test("sandy's flags are taken from any position, and the rest keeps its order", () => {
  expect(parse('--model', 'm', '--new', '--agent=codex', '-p', 'hi', '--workspace', 'w', '--resume')).toMatchObject({
    flags: { '--new': '', '--agent': 'codex', '--workspace': 'w' },
    rest: ['--model', 'm', '-p', 'hi', '--resume'],
  });
});

test('-v is the version when first, and verbosity after', () => {
  expect(parse('-v').command).toBe('--version');
  expect(parse('--new', '-v').flags).toEqual({ '--new': '', '-v': '1' });
  expect(parse('-vvv').flags).toEqual({ '-v': '3' });
});

test('a command that must come first goes to the agent from anywhere else', () => {
  expect(parse('mcp', '--help')).toMatchObject({ command: undefined, rest: ['mcp', '--help'] });
  expect(parse('--workspace', 'w', '--doctor')).toMatchObject({ command: '--doctor', flags: { '--workspace': 'w' } });
});

test.each([
  [['--workspace'], 'needs a value'],
  [['--agent', '--new'], 'needs a value'],
  [['--agent='], 'needs a value'],
  [['--exec'], 'needs a command'],
  [['--doctor', '--jsno'], 'does not take --jsno'],
  [['--stop', '../other'], '--stop does not take ../other'],
  [['--stop', '--', 'other'], '--stop does not take other'],
  [['--stop', '--agent', 'codex'], '--stop does not take --agent'],
  [['--start', '--stop'], '--start does not take --stop'],
  [['--attach', '--dry-run'], '--attach does not take --dry-run'],
  [['--prune-orphans', '--dry-run'], 'does not take --dry-run'],
  [['--idle-for', '5'], 'A launch does not take --idle-for'],
  [['--print-state', 'light', 'more'], 'does not take more'],
  [['-v', '-p', 'hi'], '--version does not take -p'],
  [['--stop', '--workspace', 'a', '--workspace', 'b'], '--workspace is given twice'],
  [['--handoffs', '--approve', 'a', '--approve=b'], '--approve is given twice'],
])('%j is refused', (args, message) => {
  expect(() => parseArguments(args)).toThrow(message);
});

test.each([
  '--stop --yes --workspace w -vv',
  '--gc -vv',
  '--print-state light --json',
  '--workspace w --print-schema',
  '--agent claude --agent codex',
  '--print-plan --start a prompt',
])('%s is taken', (line) => expect(() => parse(...line.split(' '))).not.toThrow());

test.each([...LAUNCH_COMMANDS, ...COMMANDS].filter(({ name }) => name !== '--help'))(
  '$name has help of its own, and refuses a word that it has no use for',
  async ({ name, arg, operands, options = [] }) => {
    for (const args of [
      [name, '--help'],
      ['--workspace', 'w', name, '-h'],
      ['--help', name],
    ]) {
      const help = (await parseArguments(args).command.load()).report();
      expect(help.split('\n')[0]).toMatch(new RegExp(`^Usage: sandy .*${name}`));
      for (const option of options) expect(help).toContain(`\n  ${option}`);
    }
    if (!operands) expect(() => parse(name, ...(arg ? ['value'] : []), 'stray')).toThrow(`${name} does not take stray`);
  },
);

test('nothing after -- or --exec is ever read as a flag', () => {
  const word = fc.oneof(
    fc.string(),
    fc.constantFrom('--new', '--exec', '--', '--help', '-v', '--workspace', '--resume'),
  );
  fc.assert(
    fc.property(fc.array(word), (words) => {
      expect(parse('--', ...words)).toEqual({ flags: {}, rest: words, exec: [], command: undefined });
      expect(parse('--exec', 'cmd', ...words)).toEqual({
        flags: { '--exec': '' },
        rest: [],
        exec: ['cmd', ...words],
        command: '--exec',
      });
    }),
    { seed: 1 },
  );
});

test.each([
  [['--wait', '--send', 'hi'], '--send', { '--send': 'hi', '--wait': '' }],
  [['--agent', 'codex', '--timeout', '5', '--wait'], '--wait', { '--agent': 'codex', '--timeout': '5' }],
  [['--send', '- a list'], '--send', { '--send': '- a list' }],
  [['--agent', 'codex', '--version'], undefined, { '--agent': 'codex' }],
  [['--agent', 'gemini', '--acp'], '--acp', { '--agent': 'gemini' }],
])('%j is the command %s', (args, command, flags) => {
  expect(parse(...args)).toMatchObject({ command, flags });
});

test('--send does not take a flag for its text', () => {
  expect(() => parse('--send', '--wait')).toThrow('needs a value');
});

test("--timeout stays the agent's where its subcommand has one", () => {
  expect(parse('--timeout', '9', 'mcp', 'add', '--timeout', '5000')).toMatchObject({
    flags: { '--timeout': '9' },
    rest: ['mcp', 'add', '--timeout', '5000'],
  });
  expect(parse('exec', 'hi', '--timeout=9')).toMatchObject({ flags: { '--timeout': '9' }, rest: ['exec', 'hi'] });
});
