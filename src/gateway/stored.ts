// The gateway's files. None lies in a mounted folder.
import { join } from 'node:path';
import * as v from 'valibot';
import { readText, replaceFile } from '../shared/files.ts';
import { parseObject, prettyJson } from '../shared/json.ts';
import { replaceSynced } from '../store/durable.ts';
import { readIfIntact, readStored } from '../store/stored-json.ts';
import type { HostTraffic } from './traffic.ts';
import type { NetworkPlan, PublishedPort } from './types.ts';

const HostsSchema = v.object({ format: v.literal(1), hosts: v.array(v.string()) });
const AdditionsSchema = v.object({
  format: v.literal(1),
  allow: v.array(v.string()),
  builtIn: v.array(v.string()),
  published: v.array(v.object({ host: v.number(), sandbox: v.number() })),
});

/** What `sandy --allow --save` has kept for a workspace. */
export function savedHosts(sandboxDir: string): string[] {
  return readStored(join(sandboxDir, 'allowed-hosts.json'), HostsSchema, 'Mend or delete it.')?.hosts ?? [];
}

export function saveHosts(sandboxDir: string, entries: string[]): void {
  const hosts = [...new Set([...savedHosts(sandboxDir), ...entries])];
  replaceSynced(join(sandboxDir, 'allowed-hosts.json'), prettyJson({ format: 1, hosts }));
}

/** What was added to the plan during this run, kept for a supervisor that takes over. */
export interface Additions {
  allow: string[];
  builtIn: string[];
  published: PublishedPort[];
}

export function readAdditions(runDir: string): Partial<Additions> {
  const { format: _, ...additions } = readIfIntact(join(runDir, 'gateway.json'), AdditionsSchema) ?? {};
  return additions;
}

export function writeAdditions(runDir: string, additions: Additions): void {
  replaceSynced(join(runDir, 'gateway.json'), prettyJson({ format: 1, ...additions }));
}

export type EgressReport = { schema: 1; mode: NetworkPlan['mode']; hosts: HostTraffic[] };

/** The report of the last run that ended. */
export function readReport(sandboxDir: string): EgressReport | undefined {
  const report = parseObject(readText(join(sandboxDir, 'egress.json')));
  return report?.schema === 1 ? (report as EgressReport) : undefined;
}

export function writeReport(sandboxDir: string, report: EgressReport): void {
  replaceFile(join(sandboxDir, 'egress.json'), prettyJson(report));
}
