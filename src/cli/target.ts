// Which sandbox and which of its paths a command line means.
import { resolve } from 'node:path';
import { pathInWorkspace } from '../checkpoints/place.ts';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { shellWord } from '../shared/text.ts';
import { commandFor, type SandboxIdentity } from '../store/identity.ts';
import { knownSandbox, locateWorkspace, nearestWorkspace, requireTaskExists } from '../workspace/identity.ts';
import type { Invocation } from './flags.ts';

/** With no `--workspace`, a command also works from a subdirectory, as git does. */
export function nearestSandbox(context: Context, { flags }: Invocation): SandboxIdentity {
  const task = flags.get('--task');
  const path = flags.get('--workspace') ?? nearestWorkspace(context, locateWorkspace(context, undefined).path, task);
  const sandbox = knownSandbox(context, path, task);
  requireTaskExists(context, sandbox);
  return sandbox;
}

export function namedTask(context: Context, invocation: Invocation, command: string): SandboxIdentity {
  if (invocation.flags.has('--task')) return nearestSandbox(context, invocation);
  throw new SandyError(
    'invalid_argument',
    `${command} is for a task.`,
    `Write sandy --task NAME ${command}. sandy --list names them.${command === '--apply' ? ' For a handoff, write sandy --handoffs --apply ID.' : ''}`,
  );
}

/** A launch takes its folder as the workspace, so in a subdirectory it would make a second task that hides the first. */
export function refuseNamesake(context: Context, { flags }: Invocation, { workspace, task }: SandboxIdentity): void {
  const above = task === undefined || flags.has('--workspace') ? undefined : nearestWorkspace(context, workspace, task);
  if (!above || above === workspace) return;
  throw new SandyError(
    'invalid_argument',
    `The task ${task} belongs to ${above}.`,
    'Run the command there. For a new task of this folder alone, add --workspace .',
  );
}

/** For the commands that control a live sandbox. They do not guess, so in a subdirectory they name the workspace above. */
export function refuseSubdirectory(
  context: Context,
  { flags }: Invocation,
  { workspace, task }: SandboxIdentity,
  exitCode?: number,
): void {
  const above = flags.has('--workspace') ? undefined : nearestWorkspace(context, workspace, task);
  if (!above || above === workspace) return;
  throw new SandyError(
    'not_running',
    `${workspace} has no sandbox of its own. It lies in the workspace ${above}.`,
    `For that one, add --workspace ${shellWord(above)}. For this folder alone, add --workspace .`,
    exitCode,
  );
}

/** The operands, relative to the workspace. They start from the current folder, or from `--workspace`. */
export function pathsGiven(context: Context, { flags, rest }: Invocation, { workspace }: SandboxIdentity): string[] {
  const start = flags.has('--workspace') ? workspace : locateWorkspace(context, undefined).path;
  return rest.map((path) => pathInWorkspace(workspace, resolve(start, path)));
}

export function checkpointGiven({ flags }: Invocation): number | undefined {
  const text = flags.get('--from');
  if (text !== undefined && flags.has('--turn'))
    throw new SandyError('invalid_argument', '--from and --turn do not go together.', 'Give one of them.');
  if (text === undefined || /^\d{1,9}$/.test(text)) return text === undefined ? undefined : Number(text);
  throw new SandyError(
    'invalid_argument',
    `--from takes a checkpoint's number, and not ${text}.`,
    `See ${commandFor({ task: flags.get('--task') })} --checkpoints.`,
  );
}
