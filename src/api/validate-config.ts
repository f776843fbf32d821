import { basename, dirname, join, resolve } from 'node:path';
import { approvalPath, autoApproves } from '../config/approvals.ts';
import { isKeyName } from '../config/keys.ts';
import { appliedSettings, configFrom, readSources } from '../config/load.ts';
import { isAbsent } from '../config/presence.ts';
import { hostFiles, readConfigFiles, workspaceFiles } from '../config/sources.ts';
import type { Context } from '../host/context.ts';
import { fromCwd, physicalPath } from '../host/context.ts';
import { egressMode } from '../plan/network.ts';
import { SandyError } from '../shared/errors.ts';
import { expandTilde } from '../shared/paths.ts';
import { checkSettings } from './planning/check-settings.ts';

export interface Findings {
  errors: string[];
  warnings: { key: string; message: string; severity: 'warning' }[];
  unknown_keys: string[];
  privileged_keys_requiring_approval: string[];
  approval_status: 'none_required' | 'pending' | 'approved';
  approval_file_path: string | null;
}

/** Judges a file as a launch would: together with its sibling, the host's files and the environment. */
export function validateConfig(
  context: Context,
  file: string,
): Findings & { schema_version: 1; path: string; source_tier: string } {
  const given = resolve(fromCwd(context, expandTilde(file, context.userHome)));
  const path = join(physicalPath(dirname(given)), basename(given));
  const isHosts = hostFiles(context).includes(path);
  const findings: Findings = {
    errors: [],
    warnings: [],
    unknown_keys: [],
    privileged_keys_requiring_approval: [],
    approval_status: 'none_required',
    approval_file_path: null,
  };
  try {
    if (isAbsent(path)) throw new SandyError('not_found', `${path} does not exist.`, 'Name a config file.');
    if (isHosts) examine(context, findings, path);
    else examine(context, findings, ...inWorkspace(context, given));
  } catch (error) {
    if (!(error instanceof SandyError)) throw error;
    findings.errors.push(`${error.message} ${error.fix}`);
  }
  return { schema_version: 1, path, source_tier: isHosts ? 'privileged' : 'passive', ...findings };
}

/** `.sandy` may be a link, so the workspace is found before links are resolved. */
function inWorkspace(context: Context, given: string): [path: string, workspace: string, files: string[]] {
  const inSandy = basename(dirname(given)) === '.sandy';
  const workspace = physicalPath(inSandy ? dirname(dirname(given)) : dirname(given));
  const path = join(workspace, inSandy ? '.sandy' : '', basename(given));
  const pair = workspaceFiles(context, workspace);
  return [path, workspace, pair.includes(path) ? pair : [path]];
}

function examine(context: Context, findings: Findings, path: string, workspace?: string, files?: string[]): void {
  const { settings } = readConfigFiles([path], workspace);
  findings.unknown_keys = settings.map(({ name }) => name).filter((name) => !isKeyName(name));
  const sources = readSources(context, workspace, files);
  const { approvals, gated, pending, problems } = sources;
  const needsApproval = gated.map(({ name, origin }) => ({
    key: name,
    message: `${origin}: ${name} loosens the sandbox, so it applies only with approval.`,
  }));
  findings.warnings = [...problems, ...needsApproval].map((problem) => ({ ...problem, severity: 'warning' }));
  findings.privileged_keys_requiring_approval = gated.map(({ name }) => name);
  const approved = pending.length === 0 || autoApproves(context);
  const [approval] = approvals;
  if (approval) {
    findings.approval_status = approved ? 'approved' : 'pending';
    findings.approval_file_path = approvalPath(context.home, approval);
  }
  egressMode(configFrom(context, sources, { approved }));
  // As if approved, so that nobody is asked to approve a value that would then be refused.
  const all = { approved: true };
  checkSettings(context, configFrom(context, sources, all), appliedSettings(context, sources, all), workspace);
}
