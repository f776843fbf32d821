import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Context } from '../host/context.ts';
import { fromCwd, userPath } from '../host/context.ts';
import { SandyError, unless } from '../shared/errors.ts';
import { expandTilde, isWithin } from '../shared/paths.ts';
import { shellWord } from '../shared/text.ts';
import type { SandboxIdentity } from '../store/identity.ts';
import { commandFor, identifySandbox } from '../store/identity.ts';
import { sandboxDir } from '../store/layout.ts';
import { recordedTask, recordedWorkspace, sandboxIds } from '../store/sandbox-records.ts';
import { dropFromSearchPath } from './search-path.ts';

export interface Workspace {
  /** The physical path on the host. */
  path: string;
  /** The path as the user gave it, which may hold links. */
  typedPath: string;
  /** Where the sandbox sees it. `placeWorkspace` decides. */
  sandboxPath: string;
}

/** A sandbox, and the project that it is for. */
export interface Located {
  sandbox: SandboxIdentity;
  workspace: Workspace;
}

export function locateSandbox(context: Context, given: string | undefined, task?: string): Located {
  const workspace = locateWorkspace(context, given);
  return { sandbox: identifySandbox(workspace.path, task), workspace };
}

/** The workspace at `given`, or in the current folder. From here on, sandy looks for no program in it. */
export function locateWorkspace(context: Context, given: string | undefined): Workspace {
  const { env, userHome } = context;
  const typed = given === undefined ? '.' : expandTilde(given, userHome);
  const path = given === undefined && !context.cwd ? undefined : physicalFolder(fromCwd(context, typed));
  if (!path) {
    throw new SandyError(
      'not_found',
      given === undefined
        ? 'The current folder no longer exists.'
        : `The workspace ${given} is not a folder that you can open.`,
      given === undefined
        ? 'Run sandy in your project, or give its folder with --workspace.'
        : 'Check the path. A relative one starts from the current folder.',
    );
  }
  dropFromSearchPath(context, path);
  const viaShell = resolve(env.PWD ?? '/', typed);
  const typedPath = physicalFolder(viaShell) === path ? viaShell : path;
  return { path, typedPath, sandboxPath: path };
}

function physicalFolder(path: string): string | undefined {
  return unless(['ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP', 'ENAMETOOLONG'], () =>
    statSync(path).isDirectory() ? realpathSync.native(path) : undefined,
  );
}

/** Like `locateSandbox`. A workspace that was moved or deleted still goes by its old path, also in a shell that stayed in it. */
export function knownSandbox(context: Context, given: string | undefined, task?: string): SandboxIdentity {
  try {
    return locateSandbox(context, given, task).sandbox;
  } catch (error) {
    const sandbox = identifySandbox(userPath(context, given ?? context.env.PWD ?? '/'), task);
    if (!existsSync(sandboxDir(context.home, sandbox.id))) throw error;
    return sandbox;
  }
}

/** As git finds its repository: this folder, or the nearest one above it that has the sandbox. */
export function nearestWorkspace({ home }: Context, start: string, task?: string): string | undefined {
  for (let folder = start; folder !== '/'; folder = dirname(folder))
    if (existsSync(sandboxDir(home, identifySandbox(folder, task).id))) return folder;
  return undefined;
}

/** For messages: how a command for this sandbox begins when it is typed in `cwd`, which may be another project. */
export function commandFrom({ cwd }: Pick<Context, 'cwd'>, sandbox: Omit<SandboxIdentity, 'id'>): string {
  const isElsewhere = cwd !== undefined && !isWithin(sandbox.workspace, cwd);
  return commandFor(sandbox) + (isElsewhere ? ` --workspace ${shellWord(sandbox.workspace)}` : '');
}

/** Throws if a task is meant, and there is none of that name. */
export function requireTaskExists({ home }: Context, { id, workspace, task }: SandboxIdentity): void {
  if (task === undefined || existsSync(sandboxDir(home, id))) return;
  const stranded = sandboxIds(home)
    .map((it) => sandboxDir(home, it))
    .flatMap((folder) => (recordedTask(folder) === task && recordedWorkspace(folder)) || [])
    .find((path) => !existsSync(path));
  throw new SandyError(
    'not_found',
    `${workspace} has no task named ${task}.`,
    stranded
      ? `There is one for ${stranded}, which is gone. If you moved it, move it back to apply the task. For a patch: sandy --workspace ${shellWord(stranded)} --task ${task} --diff`
      : 'See sandy --list.',
  );
}
