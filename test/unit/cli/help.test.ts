import { expect, test } from 'vitest';
import { parseArguments } from '../../../src/cli/arguments.ts';
import { helpFor, report } from '../../../src/cli/commands/help.ts';
import { allFlags, COMMAND_OPTIONS, COMMANDS, LAUNCH_COMMANDS } from '../../../src/cli/flags.ts';

const help = report();
const [first, ...groups] = [...help.matchAll(/^(\S.*):\n((?: .*\n)+)/gm)].map(([, title, body]) => ({
  title,
  usages: [...body.matchAll(/^ {2}(\S.*?)(?: {2}|$)/gm)].map(([, usage]) => usage),
}));

test('the help leads with ten daily commands, which fit the first screen and parse', () => {
  expect([first.title, first.usages.length]).toEqual(['Every day', 10]);
  expect(help.split('\n').slice(0, 24).join('\n')).toContain(first.usages.at(-1));
  for (const usage of first.usages) {
    const args = usage.split(' ').slice(1);
    expect([...parseArguments(args).flags.keys()].sort()).toEqual(args.filter((word) => word.startsWith('--')).sort());
  }
});

test('every flag has a line, and none has two', () => {
  const daily = new Set(first.usages.join(' ').match(/--[\w-]+/g));
  const grouped = groups.flatMap(({ usages }) => usages.map((usage) => /--[\w-]+/.exec(usage)?.[0]));
  const flags = new Set([...allFlags(), ...COMMAND_OPTIONS]);
  expect([...daily, ...grouped].sort()).toEqual([...flags].map(({ name }) => name).sort());
});

test('an option of one or two commands names them', () => {
  expect(help.replace(/\s+/g, ' ')).toContain('--from ID Start from this checkpoint (with --diff or --undo)');
});

test('every line fits 80 columns, and wrapping drops no word', () => {
  const commands = [...LAUNCH_COMMANDS, ...COMMANDS];
  const lines = [help, ...commands.map(helpFor)].join('\n').split('\n');
  expect(lines.filter((line) => line.length > 80)).toEqual([]);
  for (const command of commands) expect(helpFor(command).replace(/\s+/g, ' ')).toContain(command.description);
});
