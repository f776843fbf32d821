// A task that has run on an engine with no shared disk has storage there, whichever engine it runs on next.
import type { Context } from '../host/context.ts';
import { hasClaim, readClusterRecord } from './kubernetes/records.ts';
import type { Retrieval } from './kubernetes/retrieve.ts';

export function hasRemoteStorage({ home }: Pick<Context, 'home'>, id: string): boolean {
  return hasClaim({ home, id });
}

/** `isAhead`: the storage may hold work that the host's copy lacks. `unfetched` are paths that could not be brought. */
export function remoteWork({ home }: Context, id: string): { isAhead: boolean; unfetched: string[] } | undefined {
  return readClusterRecord({ home, id });
}

/** The caller holds the sandbox's lock. Brings the host's copy up to date, or throws. */
export async function fetchRemoteWork(context: Context, id: string, retrieval?: Retrieval): Promise<void> {
  if (hasRemoteStorage(context, id))
    await (await import('./kubernetes/retrieve.ts')).retrieveWork(context, { home: context.home, id }, retrieval);
}

/** The caller holds the sandbox's lock. */
export async function releaseRemoteStorage(context: Context, id: string): Promise<void> {
  if (hasRemoteStorage(context, id))
    await (await import('./kubernetes/upkeep.ts')).releaseClaim(context, { home: context.home, id });
}
