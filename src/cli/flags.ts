// The one table of flags. Parsing, help, completions and the schema all read it.
import type { Context } from '../host/context.ts';

export interface Invocation {
  /** Each of sandy's flags that was given, with its value. A flag that takes none has an empty one. */
  flags: Map<string, string>;
  /** For a launch, the agent's arguments. For another command, its operands. */
  rest: string[];
  /** `rest` began after `--`, so its first word is no slip. */
  restIsMeant?: boolean;
  /** All that follows `--exec`. */
  exec: string[];
}

/** `run` gives the exit status. A command that only prints has a `report` in its place. */
export type CommandModule =
  { run(context: Context, invocation: Invocation): number | Promise<number> } | { report(context: Context): string };

export interface Flag {
  name: string;
  short?: string;
  /** What its value is called, if it takes one. */
  arg?: string;
  description: string;
  /** Its value may begin with a dash, unless it looks like a long flag. */
  isFreeText?: boolean;
  /** Given twice, its values are joined with a comma. */
  repeats?: boolean;
  /** Only agents with this feature take it. */
  feature?: string;
}

export interface CommandFlag extends Flag {
  /** The names of the options that it takes. */
  options?: string[];
  /** Flags that change nothing for it, and that scripts pass all the same. */
  ignores?: string[];
  /** What may follow it, for the help. Without this nothing may, and without an ellipsis only one word. */
  operands?: string;
  load(): Promise<CommandModule>;
}

const launch = (): Promise<CommandModule> => import('./commands/launch.ts');

/** The operands of a command that hands what it does not know to the agent. */
export const AGENT_ARGS = '[AGENT ARG…]';
/** The options that say which sandbox is meant. They may come before any command. */
export const WHICH = ['--workspace', '--task'];
const ASKING = ['--dry-run', '--yes'];
/** The options that shape a new sandbox. */
const SHAPING = [...WHICH, '--agent', '--new', '--resume', '--remote', '--rebuild', '--publish', '--mount'];
const LAUNCHING = [...SHAPING, '--dry-run'];
const RUNNING = [...LAUNCHING, '--timeout'];
const SCRIPTING = [...WHICH, '--timeout', '--json'];
const IGNORED_BY_JSON = ['--workspace', '--json'];

/** In any position. The first of these that is given says what to do. */
// biome-ignore format: one flag a line reads as a table
export const LAUNCH_COMMANDS: CommandFlag[] = [
  { name: '--print-plan', operands: AGENT_ARGS, options: [...SHAPING, '--start', '--acp', '--exec', '--shell'], ignores: ['--dry-run', '--timeout'], description: 'Print the launch plan as JSON, and change nothing', load: () => import('./commands/print-plan.ts') },
  { name: '--build-only', options: [...LAUNCHING, '--acp'], description: 'Build or install what a launch needs, then exit', load: () => import('./commands/build-only.ts') },
  { name: '--start', operands: AGENT_ARGS, options: LAUNCHING, description: 'Start the agent in the background, and wait for its prompt', load: () => import('./commands/start.ts') },
  { name: '--acp', operands: AGENT_ARGS, options: LAUNCHING, description: 'Serve the agent to an editor, in the Agent Client Protocol on stdio', load: () => import('./commands/acp.ts') },
  { name: '--attach', options: WHICH, description: 'Open the background agent in this terminal', load: () => import('./commands/attach.ts') },
  { name: '--stop', options: [...WHICH, '--dry-run'], description: 'End the background agent', load: () => import('./commands/stop.ts') },
  { name: '--update-sessions', options: [...WHICH, '--idle-for', '--rebuild', '--dry-run', '--yes'], description: 'Restart background agents whose image or install is out of date', load: () => import('./commands/update-sessions.ts') },
  { name: '--upgrade', options: ['--dry-run'], description: 'Update sandy from where it was installed', load: () => import('./commands/upgrade.ts') },
  { name: '--exec', operands: 'CMD [ARG…]', options: RUNNING, description: "Run a command in this workspace's sandbox", load: launch },
  { name: '--shell', options: LAUNCHING, description: "Open a shell in this workspace's sandbox", load: launch },
];

/** In any position. */
// biome-ignore format: one flag a line reads as a table
export const LAUNCH_OPTIONS: Flag[] = [
  { name: '--workspace', arg: 'PATH', description: 'Use this directory in place of the current one' },
  { name: '--task', arg: 'NAME', description: 'Work in a private copy of the workspace, which the first launch makes' },
  { name: '--agent', arg: 'LIST', description: 'One agent, several separated by commas, or all' },
  { name: '--new', description: 'Start a new conversation' },
  { name: '--resume', description: 'Resume a conversation. Claude and Codex let you choose, and the others take the last' },
  { name: '--remote', feature: 'remote', description: 'Serve Claude Code to a browser or a phone' },
  { name: '--rebuild', description: 'Build or install everything again' },
  { name: '--publish', arg: 'PORT[:PORT]', repeats: true, description: "Forward a port of the host's loopback to the sandbox, at launch or while it runs" },
  { name: '--mount', arg: 'PATH[:ro|:rw]', repeats: true, description: 'Also mount this directory, read-only unless :rw' },
  { name: '--timeout', arg: 'SECONDS', description: 'End a headless run or a wait after this long, with status 124' },
  { name: '--idle-for', arg: 'MINUTES', description: 'With --update-sessions: spare agents that were active this recently' },
  { name: '--dry-run', description: 'Say what would be done, and do none of it' },
  { name: '--yes', description: 'Do not ask for confirmation' },
];

/** Only first on the line, or after `--workspace` and `--task`. Anywhere else they go to the agent. */
// biome-ignore format: one flag a line reads as a table
export const COMMANDS: CommandFlag[] = [
  { name: '--demo', options: [], description: 'Take a tour, with a scripted model and no account', load: () => import('./commands/demo.ts') },
  { name: '--list', options: [], description: 'List the sandboxes', load: () => import('./commands/list.ts') },
  { name: '--top', options: [], description: 'Watch and steer all sandboxes and tasks, on one screen', load: () => import('./commands/top.ts') },
  { name: '--send', arg: 'TEXT', isFreeText: true, options: [...SCRIPTING, '--agent', '--wait'], description: 'Send the running agent a prompt (- reads stdin). With --wait, print its answer', load: () => import('./commands/send.ts') },
  { name: '--wait', options: [...SCRIPTING, '--agent'], description: 'Wait until the agent is idle (status 0), waits for you (3) or is gone (4)', load: () => import('./commands/wait.ts') },
  { name: '--logs', options: [...SCRIPTING, '--agent', '--follow'], description: 'Show what the agent said and did in the live or the last run', load: () => import('./commands/logs.ts') },
  { name: '--events', options: SCRIPTING, description: "Print the live sandbox's events as JSON lines", load: () => import('./commands/events.ts') },
  { name: '--mcp', operands: 'DIR…', options: ['--workspace'], description: 'Let another agent run tasks in these workspaces, as an MCP server on stdio', load: () => import('./commands/mcp.ts') },
  { name: '--print-state', operands: '[light]', ignores: IGNORED_BY_JSON, description: 'Print the sandboxes, containers and approvals as JSON', load: () => import('./commands/print-state.ts') },
  { name: '--diff', operands: '[PATH…]', options: [...WHICH, '--from', '--turn', '--stat', '--json'], description: "Show what the live or the last run changed, or a task's work, as a patch", load: () => import('./commands/diff.ts') },
  { name: '--undo', operands: '[PATH…]', options: [...WHICH, '--from', '--turn', '--force', '--accept-protected', ...ASKING], description: 'Take back the last run, apply or undo, or a live agent\'s last turn, and keep what you have changed since', load: () => import('./commands/undo.ts') },
  { name: '--checkpoints', options: [...WHICH, '--json'], description: 'List the checkpoints, and what they skip', load: () => import('./commands/checkpoints.ts') },
  { name: '--save-checkpoint', options: [...WHICH, '--json'], description: 'Take a checkpoint now', load: () => import('./commands/checkpoints.ts') },
  { name: '--apply', operands: '[PATH…]', options: [...WHICH, '--accept-protected', ...ASKING], ignores: ['--branch'], description: "Merge a task's commits and changes into the workspace", load: () => import('./commands/apply.ts') },
  { name: '--branch', options: [...WHICH, '--dry-run'], ignores: ['--apply', '--yes'], description: "Deliver a task's work as the branch sandy/NAME", load: () => import('./commands/apply.ts') },
  { name: '--refresh', options: [...WHICH, '--dry-run'], ignores: ['--yes'], description: "Bring the workspace's newer commits and changes into a task", load: () => import('./commands/refresh.ts') },
  { name: '--discard', options: [...WHICH, ...ASKING], description: 'Remove a task, and ask first if work would be lost', load: () => import('./commands/discard.ts') },
  { name: '--accept', operands: '[PATH…]', options: [...WHICH, '--dry-run', '--yes'], description: "Show the changes to protected files, and take them into the host's copies", load: () => import('./commands/accept.ts') },
  { name: '--stop-all', options: ['--dry-run', '--yes'], description: 'End every background agent', load: () => import('./commands/stop-all.ts') },
  { name: '--gc', options: ['--dry-run', '--yes'], description: 'Remove dead containers, old images, old installs and old checkpoints', load: () => import('./commands/gc.ts') },
  { name: '--prune-orphans', ignores: ['--workspace', '--yes'], description: 'Remove Docker networks that a dead sandy left', load: () => import('./commands/prune-orphans.ts') },
  { name: '--reset-sandbox', options: [...WHICH, '--keep-approvals', '--dry-run', '--yes'], description: "Empty this workspace's sandbox", load: () => import('./commands/reset-sandbox.ts') },
  { name: '--remove-sandbox', options: ['--workspace', '--sandbox', '--orphans', '--dry-run', '--yes'], description: 'Delete a sandbox and its approvals', load: () => import('./commands/remove-sandbox.ts') },
  { name: '--handoffs', options: [...WHICH, '--show', '--thread', '--approve', '--reject', '--apply', '--offline', '--json'], description: 'List handoffs between workspaces, or show, approve, reject or apply one', load: () => import('./commands/handoffs.ts') },
  { name: '--pair', arg: 'DIR', options: [...WHICH, '--incoming'], description: 'Let this workspace or task exchange handoffs with DIR, TASK@DIR or HOST:DIR', load: () => import('./commands/pair.ts') },
  { name: '--unpair', arg: 'DIR', options: WHICH, description: 'Stop all handoffs between this workspace or task and that one', load: () => import('./commands/pair.ts') },
  { name: '--egress', options: [...WHICH, '--json', '--follow'], description: 'Show the hosts that the sandbox reached or was refused', load: () => import('./commands/egress.ts') },
  { name: '--allow', arg: 'HOST[:PORT]', repeats: true, options: [...WHICH, '--save'], description: 'Let the live sandbox reach a host', load: () => import('./commands/allow.ts') },
  { name: '--usage', options: [...WHICH, '--json'], description: 'Show the tokens that each sandbox has used, by agent and model', load: () => import('./commands/usage.ts') },
  { name: '--token-budget', arg: 'TOKENS', options: WHICH, description: "Change the live sandbox's token budget", load: () => import('./commands/token-budget.ts') },
  { name: '--doctor', options: ['--self-test', '--json', '--workspace'], description: 'Check this machine, and say how to fix problems', load: () => import('./commands/doctor.ts') },
  { name: '--validate-config', arg: 'PATH', ignores: IGNORED_BY_JSON, description: 'Check a config file as a launch would, and print the result as JSON', load: () => import('./commands/validate-config.ts') },
  { name: '--print-schema', ignores: IGNORED_BY_JSON, description: 'Print every setting, flag and agent as JSON', load: () => import('./commands/print-schema.ts') },
  { name: '--print-protected-paths', ignores: ['--workspace'], description: 'List the paths of a workspace that are read-only inside', load: () => import('./commands/print-protected-paths.ts') },
  { name: '--print-version', ignores: IGNORED_BY_JSON, description: 'Print the version as JSON', load: async () => ({ report: (await import('./commands/version.ts')).reportJson }) },
  { name: '--completions', arg: 'SHELL', description: 'Print completions for bash, zsh or fish', load: () => import('./commands/completions.ts') },
  { name: '--help', short: '-h', ignores: ['--workspace'], description: "Show this help, or after a command, its own help", load: () => import('./commands/help.ts') },
  { name: '--version', short: '-v', ignores: ['--workspace'], description: 'Print the version', load: () => import('./commands/version.ts') },
];

/** Options that only some of `COMMANDS` take. */
// biome-ignore format: one flag a line reads as a table
export const COMMAND_OPTIONS: Flag[] = [
  { name: '--sandbox', arg: 'NAME', description: 'The sandbox with this name' },
  { name: '--orphans', description: 'Every sandbox whose workspace is gone' },
  { name: '--keep-approvals', description: 'Keep the approved symlinks and saved hosts' },
  { name: '--json', description: 'Print JSON' },
  { name: '--from', arg: 'ID', description: 'Start from this checkpoint' },
  { name: '--turn', description: 'Only the last turn that changed something' },
  { name: '--stat', description: 'List the changed files, with no patch' },
  { name: '--force', description: "At a conflict, take the checkpoint's version" },
  { name: '--accept-protected', description: 'Also take changes to protected paths, which --yes does not cover' },
  { name: '--self-test', description: "Test the main guarantees on your own engine, in a throwaway project" },
  { name: '--follow', description: 'Keep printing new entries' },
  { name: '--save', description: 'Also allow it in later launches of this workspace' },
  { name: '--show', arg: 'ID', description: 'Print this handoff' },
  { name: '--thread', arg: 'ID', description: 'Print the whole exchange that this handoff belongs to' },
  { name: '--apply', arg: 'ID', description: "Put this handoff's patch into a new task" },
  { name: '--offline', description: 'Do not contact other machines' },
  { name: '--incoming', description: 'Let that machine connect, and never connect to it' },
  { name: '--approve', arg: 'ID', description: 'Start a turn for this handoff' },
  { name: '--reject', arg: 'ID', description: 'Turn this handoff down, and tell its sender' },
];

/** Each name once. `--apply` is a command, and also an option of `--handoffs`. */
export function allFlags(): Flag[] {
  const options = COMMAND_OPTIONS.filter((option) => !COMMANDS.some(({ name }) => name === option.name));
  return [...LAUNCH_COMMANDS, ...LAUNCH_OPTIONS, ...COMMANDS, ...options];
}

export const DEFAULT_COMMAND: Omit<CommandFlag, 'name' | 'description'> = {
  operands: AGENT_ARGS,
  options: RUNNING,
  load: launch,
};

export function optionsOf({ options = [] }: Pick<CommandFlag, 'options'>): Flag[] {
  return options.flatMap((name) => [...COMMAND_OPTIONS, ...allFlags()].find((flag) => flag.name === name) ?? []);
}

export function usageOf(command: Partial<CommandFlag>): string {
  const spelt = ({ name, arg }: Partial<Flag>): string => [name, arg].filter(Boolean).join(' ');
  const options = optionsOf(command).map((option) => `[${spelt(option)}]`);
  // All that follows --exec is its command.
  const words = command.name === '--exec' ? [...options, spelt(command)] : [spelt(command), ...options];
  return `Usage: sandy ${[...words, command.operands].filter(Boolean).join(' ')}`;
}
