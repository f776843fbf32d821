// Which sandbox and which of its paths a command line means.
import { resolve } from 'node:path';
import { pathInWorkspace } from '../checkpoints/place.ts';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import type { SandboxIdentity } from '../store/identity.ts';
import { locateSandbox, locateWorkspace, nearestWorkspace, requireTaskExists } from '../workspace/identity.ts';
import type { Invocation } from './flags.ts';

/** With no `--workspace`, a command also works from a subdirectory, as git does. */
export function nearestSandbox(context: Context, { flags }: Invocation): SandboxIdentity {
  const task = flags.get('--task');
  const path = flags.get('--workspace') ?? nearestWorkspace(context, locateWorkspace(context, undefined).path, task);
  const { sandbox } = locateSandbox(context, path, task);
  requireTaskExists(context, sandbox);
  return sandbox;
}

export function namedTask(context: Context, invocation: Invocation, command: string): SandboxIdentity {
  requireTaskFlag(invocation, command);
  return nearestSandbox(context, invocation);
}

export function requireTaskFlag({ flags }: Invocation, command: string): void {
  if (flags.has('--task')) return;
  throw new SandyError(
    'invalid_argument',
    `${command} is for a task.`,
    `Write sandy --task NAME ${command}. sandy --list names them.`,
  );
}

/** The operands, relative to the workspace. They start from the current folder, or from `--workspace`. */
export function pathsGiven(context: Context, { flags, rest }: Invocation, { workspace }: SandboxIdentity): string[] {
  const start = flags.has('--workspace') ? workspace : locateWorkspace(context, undefined).path;
  return rest.map((path) => pathInWorkspace(workspace, resolve(start, path)));
}

export function checkpointGiven({ flags }: Invocation): number | undefined {
  const text = flags.get('--from');
  if (text === undefined || /^\d{1,9}$/.test(text)) return text === undefined ? undefined : Number(text);
  throw new SandyError(
    'invalid_argument',
    `--from takes a checkpoint's number, and not ${text}.`,
    'See sandy --checkpoints.',
  );
}
