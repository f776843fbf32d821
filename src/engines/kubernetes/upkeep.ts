// Removes a SANDY_HOME's objects from its clusters. A claim goes only when its task has been discarded or reset.
import type { Context } from '../../host/context.ts';
import { asSandyError } from '../../shared/errors.ts';
import { uniqueBy } from '../../shared/lists.ts';
import { lockDir } from '../../store/layout.ts';
import { lockHolder } from '../../store/lock.ts';
import type { ClaimRecord } from '../../store/schemas/cluster.ts';
import type { Garbage, InUse } from '../types.ts';
import { Kubectl } from './kubectl.ts';
import {
  discardedClaims,
  dropClusterRecord,
  forgetDiscarded,
  noteDiscarded,
  OWNER_LABEL,
  type Owned,
  ownerLabel,
  readClusterRecord,
  SANDBOX_LABEL,
  sandboxLabel,
  selectorOf,
} from './records.ts';

/** The caller holds the sandbox's lock. If the cluster cannot be reached, `--gc` removes the claim later. */
export async function releaseClaim(context: Context, owned: Owned, { isQuiet = false } = {}): Promise<void> {
  const record = readClusterRecord(owned);
  if (!record) return;
  const kubectl = new Kubectl(context, record.place);
  noteDiscarded(owned.home, record);
  dropClusterRecord(owned);
  try {
    await Promise.all([
      record.isAhead || isQuiet ? kubectl.remove('pods', record.pod) : undefined,
      removeClaim(kubectl, record),
    ]);
  } catch (error) {
    const { message } = asSandyError(error);
    if (!isQuiet)
      context.log.warn(`The volume claim ${record.claim} is still there, and sandy --gc removes it. ${message}`);
  }
}

/** In each namespace that a task of this SANDY_HOME uses. One that does not answer is told to `isDown`. */
export async function findGarbage(context: Context, { live, sandboxes, isDown }: InUse): Promise<Garbage[]> {
  const { home, log } = context;
  const records = sandboxes.flatMap((id) => {
    try {
      return readClusterRecord({ home, id }) ?? [];
    } catch (error) {
      isDown(asSandyError(error));
      return [];
    }
  });
  const discarded = discardedClaims(home);
  const known = new Set([...records, ...discarded].map(({ claim }) => claim));
  const selector = selectorOf({ [OWNER_LABEL]: ownerLabel(home) });
  const isInUse = (label: string | undefined): boolean =>
    sandboxes.some((id) => sandboxLabel(id) === label && (live.has(id) || lockHolder(lockDir(home, id))?.alive));
  const inPlace = async ({ place }: ClaimRecord): Promise<Garbage[]> => {
    const kubectl = new Kubectl(context, place);
    const [pods, claims] = await Promise.all([
      kubectl.list('pods', selector),
      kubectl.list('persistentvolumeclaims', selector),
    ]);
    for (const { metadata } of claims.filter(
      ({ metadata }) => !known.has(metadata.name) && !metadata.deletionTimestamp,
    ))
      if (!isInUse(metadata.labels?.[SANDBOX_LABEL]))
        log.warn(
          `No task has the volume claim ${metadata.name}, which may hold work. To remove it: ${kubectl.shown} delete pvc ${metadata.name}`,
        );
    const idle = pods
      .map(({ metadata }) => metadata)
      .filter((it) => !it.deletionTimestamp && !isInUse(it.labels?.[SANDBOX_LABEL]));
    return [
      ...idle.map(
        ({ name, labels }): Garbage => ({
          kind: 'container',
          name: `the pod ${name}`,
          remove: async () => !isInUse(labels?.[SANDBOX_LABEL]) && kubectl.remove('pods', name).then(() => true),
        }),
      ),
      ...discarded
        .filter((it) => placeKey(it) === placeKey({ place }))
        .map(
          (it): Garbage => ({
            kind: 'leftover',
            name: `the volume claim ${it.claim} of a discarded task`,
            remove: () => removeClaim(kubectl, it).then(() => true),
          }),
        ),
    ];
  };
  const found = uniqueBy([...records, ...discarded], placeKey).map((record) =>
    inPlace(record).catch((error) => {
      isDown(asSandyError(error));
      return [];
    }),
  );
  return (await Promise.all(found)).flat();
}

async function removeClaim(kubectl: Kubectl, record: ClaimRecord): Promise<void> {
  await kubectl.remove('persistentvolumeclaims', record.claim);
  forgetDiscarded(kubectl.context.home, record);
}

function placeKey({ place }: Pick<ClaimRecord, 'place'>): string {
  return JSON.stringify([place.context, place.namespace]);
}
