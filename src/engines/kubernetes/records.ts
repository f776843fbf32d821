// What SANDY_HOME knows of its objects in clusters.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { Plan } from '../../plan/types.ts';
import { makeFolder, namesIn, readRecord, removeTree } from '../../shared/files.ts';
import { sha256 } from '../../shared/hash.ts';
import { prettyJson } from '../../shared/json.ts';
import { createFile, updateSynced } from '../../store/durable.ts';
import { IN_HOME, IN_SANDBOX, sandboxDir } from '../../store/layout.ts';
import { type ClaimRecord, ClaimSchema, type ClusterRecord, ClusterRecordSchema } from '../../store/schemas/cluster.ts';
import { hasEntry, readIfIntact, readStored } from '../../store/stored-json.ts';

/** A sandbox of a SANDY_HOME. */
export interface Owned {
  home: string;
  id: string;
}

export const OWNER_LABEL = 'sandy.home';
export const SANDBOX_LABEL = 'sandy.sandbox';

export function ownedBy({ home, sandbox }: Pick<Plan, 'home' | 'sandbox'>): Owned {
  return { home, id: sandbox.id };
}

export function hasClaim({ home, id }: Owned): boolean {
  return hasEntry(join(sandboxDir(home, id), IN_SANDBOX.cluster));
}

export function readClusterRecord({ home, id }: Owned): ClusterRecord | undefined {
  return readStored(
    join(sandboxDir(home, id), IN_SANDBOX.cluster),
    ClusterRecordSchema,
    `Remove it, and the task goes on from what was last fetched. Newer work stays on the claim with the label ${SANDBOX_LABEL}=${sandboxLabel(id)}.`,
  );
}

export function writeClusterRecord({ home, id }: Owned, record: ClusterRecord): void {
  updateSynced(join(sandboxDir(home, id), IN_SANDBOX.cluster), prettyJson(record));
}

export function dropClusterRecord({ home, id }: Owned): void {
  for (const name of [IN_SANDBOX.cluster, IN_SANDBOX.clusterSync]) removeTree(join(sandboxDir(home, id), name));
}

/** The path counts too, so that a copy of a SANDY_HOME does not take the original's pods for its own. */
export function ownerLabel(home: string): string {
  return sha256(`${readRecord(join(home, IN_HOME.clusterOwner))}${home}`).slice(0, 16);
}

/** Before the first object is made. */
export function claimOwnership(home: string): void {
  const path = join(home, IN_HOME.clusterOwner);
  makeFolder(home);
  if (!hasEntry(path)) createFile(path, randomBytes(16).toString('hex'));
}

/** A label's value holds 63 characters, and a name only lower-case letters, digits and dashes. */
export function sandboxLabel(id: string): string {
  const words = id.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  return words.slice(-48).replace(/^-/, '');
}

export function labelsOf({ home, id }: Owned): Record<string, string> {
  return { [OWNER_LABEL]: ownerLabel(home), [SANDBOX_LABEL]: sandboxLabel(id) };
}

export function selectorOf(labels: Record<string, string>): { labelSelector: string } {
  const pairs = Object.entries(labels).map((pair) => pair.join('='));
  return { labelSelector: pairs.join(',') };
}

export function newName(id: string): string {
  return `sandy-${sandboxLabel(id)}-${randomBytes(3).toString('hex')}`;
}

export function noteDiscarded(home: string, { format, place, claim }: ClaimRecord): void {
  makeFolder(join(home, IN_HOME.discardedClaims));
  updateSynced(join(home, IN_HOME.discardedClaims, claim), prettyJson({ format, place, claim }));
}

export function forgetDiscarded(home: string, { claim }: ClaimRecord): void {
  removeTree(join(home, IN_HOME.discardedClaims, claim));
}

export function discardedClaims(home: string): ClaimRecord[] {
  const folder = join(home, IN_HOME.discardedClaims);
  return namesIn(folder).flatMap((name) => readIfIntact(join(folder, name), ClaimSchema) ?? []);
}
