// The gateway's files. None lies in a mounted folder.
import { join } from 'node:path';
import { SandyError } from '../shared/errors.ts';
import { readText, replaceFile } from '../shared/files.ts';
import { parseObject, prettyJson } from '../shared/json.ts';
import type { HostTraffic } from './traffic.ts';
import type { NetworkPlan, PublishedPort } from './types.ts';

/** What `sandy --allow --save` has kept for a workspace. */
export function savedHosts(sandboxDir: string): string[] {
  const path = join(sandboxDir, 'allowed-hosts.json');
  const text = readText(path);
  if (text === undefined) return [];
  const { format, hosts } = parseObject(text) ?? {};
  if (format === 1 && Array.isArray(hosts)) return hosts.map(String);
  throw new SandyError(`${path} is damaged, or from a newer sandy.`, 'Mend or delete it.');
}

export function saveHosts(sandboxDir: string, entries: string[]): void {
  const hosts = [...new Set([...savedHosts(sandboxDir), ...entries])];
  replaceFile(join(sandboxDir, 'allowed-hosts.json'), prettyJson({ format: 1, hosts }));
}

/** What was added to the plan during this run, kept for a supervisor that takes over. */
export interface Additions {
  allow: string[];
  builtIn: string[];
  published: PublishedPort[];
}

export function readAdditions(runDir: string): Partial<Additions> {
  const { format, ...additions } = parseObject(readText(join(runDir, 'gateway.json'))) ?? {};
  return format === 1 ? additions : {};
}

export function writeAdditions(runDir: string, additions: Additions): void {
  replaceFile(join(runDir, 'gateway.json'), prettyJson({ format: 1, ...additions }));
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
