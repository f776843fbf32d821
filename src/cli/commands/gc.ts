import { collectGarbage } from '../../api/upkeep/garbage.ts';
import type { Garbage } from '../../engines/types.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { isNearlyFull } from '../../store/reserve.ts';
import type { Invocation } from '../flags.ts';
import { confirmPlan } from '../prompt.ts';

const KINDS: Garbage['kind'][] = ['container', 'network', 'image', 'install', 'leftover'];

/** Reclaims what it can. Exits 1 when an engine in use could not be asked, a removal failed or the disk is still full. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { garbage, down } = await collectGarbage(context);
  for (const { message, fix } of down) context.log.error(message, fix);
  let failures = down.length;
  const items = garbage.map(({ kind, name }) => `${kind.padEnd(10)}${name}`);
  if (await confirmPlan(context, invocation, { heading: 'To reclaim:', items, nothing: 'Nothing to reclaim.' })) {
    const removed: string[] = [];
    for (const { kind, name, remove } of garbage) {
      const outcome = await remove().catch(errorMessage);
      if (outcome === true) removed.push(kind);
      else context.log.info(`Kept ${name}: ${outcome || 'it is in use'}`);
      if (typeof outcome === 'string') failures++;
    }
    const counts = KINDS.map((kind) => `${removed.filter((one) => one === kind).length} ${kind}(s)`);
    process.stdout.write(`Reclaimed: ${counts.join(', ')}.\n`);
  }
  if (!invocation.flags.has('--dry-run') && isNearlyFull(context.home)) {
    throw new SandyError(
      'disk_full',
      `The disk that holds ${context.home} is still full.`,
      'sandy --list shows the size of each sandbox, and sandy --reset-sandbox empties one.',
    );
  }
  return failures > 0 ? 1 : 0;
}
