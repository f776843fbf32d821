import { spawnDetached } from '../../host/detached.ts';
import type { ImagePlan } from '../../images/types.ts';
import { readVersions, recordVersions, unpinned } from '../../images/versions.ts';
import { distPath } from '../../shared/release.ts';
import type { Session } from '../session.ts';

export const DAY_MS = 24 * 60 * 60 * 1000;

/** Once a day, has a process of its own look for newer agents and build them for the next launch. */
export function updatesService(session: Session): void {
  const { plan, context, adopted, engine } = session;
  const versions = unpinned(plan.image);
  if (adopted || Object.keys(versions).length === 0) return;
  const checkedAt = readVersions(plan.sandboxDir)?.checkedAt ?? Date.now();
  const due = Math.abs(Date.now() - checkedAt) >= DAY_MS;
  recordVersions(plan.sandboxDir, { versions, checkedAt: due ? Date.now() : checkedAt });
  if (!due) return;
  const job: UpdateJob = { id: plan.sandbox.id, sandboxDir: plan.sandboxDir, engine, image: plan.image };
  session.onFirstReady(() => {
    spawnDetached(context, [process.execPath, distPath('sandy.cjs'), '--update-in-background', JSON.stringify(job)]);
  });
}

export interface UpdateJob {
  /** The id of the sandbox whose image it is. */
  id: string;
  sandboxDir: string;
  engine: string;
  image: ImagePlan;
}
