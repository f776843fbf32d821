// From what the operator typed to an end of a handoff.
import { existsSync } from 'node:fs';
import { normalize } from 'node:path/posix';
import { type Context, userPath } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { type End, parseAddress } from './format/address.ts';

/** A folder that exists wins, whatever its name looks like. `TASK@` alone is a task of the workspace `base`. */
export function locateEnd(context: Context, given: string, base = '.'): End {
  const end = parseAddress(given);
  if (end.workspace === given || (context.cwd && existsSync(userPath(context, given))))
    return { workspace: userPath(context, given) };
  if (end.host === undefined) return { ...end, workspace: userPath(context, end.workspace || base) };
  if (end.workspace === '')
    throw new SandyError('invalid_argument', `${given} names no folder.`, `Write ${given}DIR, as in ${given}~/dev/api`);
  // As for scp, a relative path starts from the home there.
  const path = /^(\/|~\/|~$)/.test(end.workspace) ? end.workspace : `~/${end.workspace}`;
  return { ...end, workspace: normalize(path).replace(/(?<=.)\/$/, '') };
}
