import { lstatSync } from 'node:fs';
import { erase, erasedPaths, planRemoval, refuseIfInUse } from '../../api/upkeep/erase.ts';
import { survey } from '../../api/upkeep/survey.ts';
import type { Context } from '../../host/context.ts';
import { userPath } from '../../host/context.ts';
import { countAside } from '../../protection/set-aside.ts';
import { errorCode, errorMessage, SandyError } from '../../shared/errors.ts';
import { ID_HASH, identifySandbox } from '../../store/identity.ts';
import { sandboxDir } from '../../store/layout.ts';
import { sandboxIds } from '../../store/sandbox-records.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';

const SELECTORS = ['--workspace', '--sandbox', '--orphans'];

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  if (SELECTORS.filter((name) => flags.has(name)).length > 1) {
    throw new SandyError('invalid_argument', `${SELECTORS.join(', ')} do not go together.`, 'Give one of them.');
  }
  const names = flags.has('--orphans') ? await orphans(context) : [await chosen(context, flags)];
  const erasures = names.map((name) => planRemoval(context, name));
  for (const name of names) {
    const count = countAside(sandboxDir(context.home, name));
    if (count > 0)
      context.log.warn(
        `${name} holds changes that are set aside (${count}), and they go with it. To keep them, run sandy --accept first.`,
      );
  }
  const items = erasures.flatMap((erasure) => erasedPaths(context, erasure));
  if (
    !(await confirmPlan(context, invocation, {
      heading: 'To delete:',
      items,
      nothing: 'No sandbox has lost its workspace.',
    }))
  )
    return 0;
  for (const erasure of erasures) {
    await erase(context, erasure);
    process.stdout.write(`Removed ${erasure.name}.\n`);
  }
  return 0;
}

async function chosen(context: Context, flags: Invocation['flags']): Promise<string> {
  // The workspace itself may be gone. A name counts only if it is in the listing, so it cannot lead elsewhere.
  const name = flags.get('--sandbox') ?? identifySandbox(userPath(context, flags.get('--workspace') ?? '.')).id;
  const names = sandboxIds(context.home);
  // The sandbox of a workspace such as ~/.dotfiles starts with a dot too, but it ends in a hash.
  if (!names.includes(name) || (name.startsWith('.') && !ID_HASH.test(name))) {
    const meant = names.filter((other) => other.replace(ID_HASH, '') === name);
    throw new SandyError(
      'not_found',
      `There is no sandbox named ${name}.`,
      `${meant.length > 0 ? `Did you mean ${meant.join(' or ')}? ` : ''}--workspace PATH takes a path from sandy --list.`,
    );
  }
  await refuseIfInUse(context, name);
  return name;
}

async function orphans(context: Context): Promise<string[]> {
  const names: string[] = [];
  for (const { name } of survey(context.home).filter(({ workspace }) => workspace && isGone(workspace))) {
    await refuseIfInUse(context, name).then(
      () => names.push(name),
      (error) => context.log.warn(`${name} is skipped: ${errorMessage(error)}`),
    );
  }
  return names;
}

/** A path that merely cannot be looked at is not gone. */
function isGone(path: string): boolean {
  try {
    return !lstatSync(path);
  } catch (error) {
    return errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR';
  }
}
