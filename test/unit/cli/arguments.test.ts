import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseArguments } from '../../../src/cli/arguments.ts';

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
])('%j is refused', (args, message) => {
  expect(() => parseArguments(args)).toThrow(message);
});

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
