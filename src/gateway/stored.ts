// The gateway's files. None lies in a mounted folder.

import { join } from 'node:path';
import { readText, updateFile } from '../shared/files.ts';
import { parseObject, prettyJson } from '../shared/json.ts';
import { replaceSynced } from '../store/durable.ts';
import { IN_RUN, IN_SANDBOX } from '../store/layout.ts';
import { AllowedHostsSchema, GatewayAdditionsSchema } from '../store/schemas/gateway.ts';
import type { EgressReport } from '../store/schemas/unchecked.ts';
import { readIfIntact, readStored } from '../store/stored-json.ts';
import type { PublishedPort } from './types.ts';

/** What `sandy --allow --save` has kept for a workspace. */
export function savedHosts(sandboxDir: string): string[] {
  return readStored(join(sandboxDir, IN_SANDBOX.allowedHosts), AllowedHostsSchema, 'Mend or delete it.')?.hosts ?? [];
}

export function saveHosts(sandboxDir: string, entries: string[]): void {
  const hosts = [...new Set([...savedHosts(sandboxDir), ...entries])];
  replaceSynced(join(sandboxDir, IN_SANDBOX.allowedHosts), prettyJson({ format: 1, hosts }));
}

/** What was added to the plan during this run, kept for a supervisor that takes over. */
export interface Additions {
  allow: string[];
  builtIn: string[];
  published: PublishedPort[];
}

export function readAdditions(runDir: string): Partial<Additions> {
  const { format: _, ...additions } = readIfIntact(join(runDir, IN_RUN.gatewayAdditions), GatewayAdditionsSchema) ?? {};
  return additions;
}

export function writeAdditions(runDir: string, additions: Additions): void {
  replaceSynced(join(runDir, IN_RUN.gatewayAdditions), prettyJson({ format: 1, ...additions }));
}

/** The report of the last run that ended. */
export function readReport(sandboxDir: string): EgressReport | undefined {
  const report = parseObject(readText(join(sandboxDir, IN_SANDBOX.egressReport)));
  return report?.schema === 1 ? (report as EgressReport) : undefined;
}

export function writeReport(sandboxDir: string, report: EgressReport): void {
  updateFile(join(sandboxDir, IN_SANDBOX.egressReport), prettyJson(report));
}
