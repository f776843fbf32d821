import {
  COMMAND_OPTIONS,
  COMMANDS,
  type CommandFlag,
  type Flag,
  LAUNCH_COMMANDS,
  LAUNCH_OPTIONS,
  optionsOf,
  usageOf,
} from '../flags.ts';

const INTRODUCTION = `sandy runs a coding agent with its permission prompts off, in a sandbox for this project.

Usage:
  sandy [OPTION…] [AGENT ARG…]   Open the agent and resume the last conversation
  sandy -p "PROMPT"              Run one prompt with no terminal interface
  sandy --task NAME …            Do any of this in a private copy of the project

sandy --COMMAND --help shows one command with its options.
Arguments that sandy does not know go to the agent, and so does everything after --.
-vv shows each step and command, and -vvv the plan too. Settings go in ~/.sandy/config.
`;
const COLUMN = 31;

export function report(): string {
  const sections = [
    section(
      'Launching',
      LAUNCH_COMMANDS.map((command) => ({ ...command, options: [] })),
    ),
    section('Options', LAUNCH_OPTIONS),
    section('Other commands', COMMANDS),
    section('Their options', COMMAND_OPTIONS),
  ];
  return [INTRODUCTION, ...sections].join('\n');
}

export function helpFor(command: CommandFlag): string {
  const options = optionsOf(command);
  const parts = [`${usageOf(command)}\n`, `${command.description}.\n`];
  const bare = options.map(({ name, arg, description }) => ({ name, arg, description }));
  return [...parts, ...(options.length > 0 ? [section('Options', bare)] : [])].join('\n');
}

function section(title: string, flags: (Flag & Partial<CommandFlag>)[]): string {
  const lines = flags.map(({ name, short, arg, operands, options, description }) => {
    const usage = [short ? `${short}, ${name}` : name, arg, operands].filter(Boolean).join(' ');
    const takes = options?.length ? `\n  ${' '.repeat(COLUMN)}with ${options.join(', ')}` : '';
    return `  ${`${usage} `.padEnd(COLUMN)}${description}${takes}\n`;
  });
  return `${title}:\n${lines.join('')}`;
}
