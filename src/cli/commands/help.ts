import { COMMAND_OPTIONS, COMMANDS, type CommandFlag, type Flag, LAUNCH_COMMANDS, optionsOf } from '../flags.ts';

type Row = [usage: string, description: string];

const WIDTH = 80;
/** Where descriptions start. */
const COLUMN = 29;

const INTRODUCTION = `sandy runs a coding agent with its permission prompts off, in a sandbox for the
current directory, which is called the workspace.

Usage: sandy [OPTION…] [AGENT ARG…]
`;

const EVERY_DAY: Row[] = [
  ['sandy', "Open the agent in this project's sandbox"],
  ['sandy -p "PROMPT"', 'Run one prompt, and print the answer'],
  ['sandy --diff', 'Show what the last run changed'],
  ['sandy --undo', 'Take back the last run'],
  ['sandy --task NAME', 'Work in a private copy of the workspace'],
  ['sandy --task NAME --apply', "Merge that copy's work into the workspace"],
  ['sandy --start', 'Start the agent in the background'],
  ['sandy --attach', 'Open the background agent in this terminal'],
  ['sandy --stop', 'End the background agent'],
  ['sandy --top', 'Watch and steer all agents on one screen'],
];

/** The flags that `EVERY_DAY` does not show. An option of one command is listed by that command's group. */
const GROUPS: Record<string, string> = {
  'Launch options': '--agent --new --resume --workspace --mount --publish --timeout --remote --rebuild',
  'Other ways to run': '--exec --shell --acp --mcp --demo',
  'Checkpoints and tasks':
    '--checkpoints --save-checkpoint --branch --refresh --discard --accept --from --turn --stat --force --accept-protected',
  'Background agents': '--list --send --wait --logs --events --stop-all --update-sessions --idle-for',
  'Network and spending': '--egress --allow --save --usage --token-budget',
  'Handoff between sandboxes':
    '--pair --incoming --unpair --handoffs --show --thread --approve --reject --apply --offline',
  'Installing and diagnosing': '--doctor --self-test --build-only --upgrade --completions --help --version',
  'Cleaning up': '--gc --prune-orphans --reset-sandbox --keep-approvals --remove-sandbox --sandbox --orphans',
  'For scripts': '--print-plan --print-state --print-schema --print-protected-paths --print-version --validate-config',
  'Options of several commands': '--dry-run --yes --json --follow',
};

const CLOSING = `sandy --COMMAND --help shows one command with its options.
Arguments that sandy does not know go to the agent, as does everything after --.
-vv shows each step and command, and -vvv the plan too.
Settings go in ~/.sandy/config. New to sandy? Read docs/first-hour.md.
`;

export function report(): string {
  const groups = Object.entries(GROUPS).map(([title, names]) =>
    section(title, optionsOf({ options: names.split(' ') }).map(overviewRow)),
  );
  return [INTRODUCTION, section('Every day', EVERY_DAY), ...groups, CLOSING].join('\n');
}

export function helpFor(command: CommandFlag): string {
  const options = optionsOf(command).map((option): Row => [spelling(option), option.description]);
  const own = [command.name, command.arg];
  const others = options.length > 0 ? '[OPTION…]' : undefined;
  // All that follows --exec is its command.
  const words = command.name === '--exec' ? [others, ...own] : [...own, others];
  return [
    `Usage: sandy ${[...words, command.operands].filter(Boolean).join(' ')}\n`,
    `${wrap(`${command.description}.`, WIDTH).join('\n')}\n`,
    ...(options.length > 0 ? [section('Options', options)] : []),
  ].join('\n');
}

/** An option that means nothing by itself names the commands that take it. */
function overviewRow(flag: Flag & Partial<CommandFlag>): Row {
  const takers = [...LAUNCH_COMMANDS, ...COMMANDS].filter(({ options }) => options?.includes(flag.name));
  const isOfFew = COMMAND_OPTIONS.includes(flag) && takers.length <= 2;
  const note = isOfFew ? ` (with ${takers.map(({ name }) => name).join(' or ')})` : '';
  return [[spelling(flag), flag.operands].filter(Boolean).join(' '), `${flag.description}${note}`];
}

function spelling({ name, short, arg }: Flag): string {
  return [short ? `${short}, ${name}` : name, arg].filter(Boolean).join(' ');
}

function section(title: string, rows: Row[]): string {
  const indent = `\n${' '.repeat(COLUMN)}`;
  const lines = rows.map(([usage, description]) => {
    const left = `  ${usage}  `;
    const start = left.length > COLUMN ? `${left.trimEnd()}${indent}` : left.padEnd(COLUMN);
    return `${start}${wrap(description, WIDTH - COLUMN).join(indent)}\n`;
  });
  return `${title}:\n${lines.join('')}`;
}

function wrap(text: string, width: number): string[] {
  const lines = text.match(new RegExp(`\\S.{0,${width - 1}}(?= |$)|\\S+`, 'g'));
  return lines ?? [];
}
