import { allFlags, type CommandFlag, type Flag } from './flags.ts';

export function optionsOf({ options = [] }: Pick<CommandFlag, 'options'>): Flag[] {
  return options.flatMap((name) => allFlags().find((flag) => flag.name === name) ?? []);
}

export function usageOf(command: Partial<CommandFlag>): string {
  const spelt = ({ name, arg }: Partial<Flag>): string => [name, arg].filter(Boolean).join(' ');
  const options = optionsOf(command).map((option) => `[${spelt(option)}]`);
  // All that follows --exec is its command.
  const words = command.name === '--exec' ? [...options, spelt(command)] : [spelt(command), ...options];
  return `Usage: sandy ${[...words, command.operands].filter(Boolean).join(' ')}`;
}
