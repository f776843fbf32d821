import { selectAgents } from '../../agents/index.ts';
import { subcommandAt } from '../../agents/prompt.ts';
import type { Agent, Subcommands } from '../../agents/types.ts';
import type { Setting } from '../../config/file.ts';
import type { Config } from '../../config/keys.ts';
import { appliedSettings, configFrom, extraEnv, readSources } from '../../config/load.ts';
import { knownVersions } from '../../facts/image.ts';
import { gatherFacts, newRunStamp, type RunStamp } from '../../facts/index.ts';
import { type ProtectionFacts, protectionFacts } from '../../facts/protection.ts';
import { setupFacts } from '../../facts/setup/index.ts';
import type { Context } from '../../host/context.ts';
import { SKILL_PACKS } from '../../images/skill-packs.ts';
import { type LaunchRequest, makePlan, type Planned } from '../../plan/index.ts';
import type { Launchable } from '../../supervisor/supervisor.ts';
import type { Located } from '../../workspace/identity.ts';
import { type Placement, placeWorkspace } from '../../workspace/placement.ts';
import type { Asking } from './approvals.ts';
import { Approver } from './approvals.ts';
import { checkSettings } from './check-settings.ts';

const MAX_PROBLEMS_SHOWN = 20;

export interface LaunchOptions extends Asking, Located {
  request: LaunchRequest;
  /** The settings that flags gave. */
  settings: Setting[];
  rebuild: boolean;
}

export type PlannedLaunch = Planned & Required<Launchable>;

/** Runs once the settings are valid and approved, before any fact is gathered. */
type OnSettled = (config: Config, stamp: RunStamp) => Promise<void>;

/** Settings and facts in, plan out. It writes nothing but what the operator approves. */
export function planLaunch(context: Context, options: LaunchOptions, onSettled?: OnSettled): Promise<PlannedLaunch> {
  const survey = async (config: Config, approver: Approver, placement: Placement): Promise<ProtectionFacts> => {
    await approver.toWorkspace();
    return protectionFacts(context, placement, config, approver);
  };
  return planWith(context, options, survey, onSettled);
}

/** For callers that need only the image or the secrets. It skips the scan for protected files, so no sandbox may start from it. */
export function planWithoutWorkspace(context: Context, options: LaunchOptions): Promise<PlannedLaunch> {
  return planWith(context, options, async () => undefined);
}

async function planWith(
  context: Context,
  options: LaunchOptions,
  survey: (config: Config, approver: Approver, placement: Placement) => Promise<ProtectionFacts | undefined>,
  onSettled?: OnSettled,
): Promise<PlannedLaunch> {
  const { log } = context;
  const { sandbox, workspace, settings } = options;
  const approver = new Approver(context, sandbox, options);
  const sources = readSources(context, workspace.path);
  for (const { message } of sources.problems.slice(0, MAX_PROBLEMS_SHOWN)) log.warn(message);
  const unshown = sources.problems.length - MAX_PROBLEMS_SHOWN;
  if (unshown > 0) log.warn(`sandy --validate-config shows ${unshown} more about your config files.`);
  const choices = { approved: await approver.toSettings(sources), flags: settings };
  const config = configFrom(context, sources, choices);
  checkSettings(context, config, appliedSettings(context, sources, choices), workspace.path);
  log.verbosity = config.SANDY_VERBOSE;
  const agents = selectAgents(config.SANDY_AGENT);
  const request = withSubcommand(options.request, agents);
  const placement = placeWorkspace(context, { sandbox, workspace }, config.SANDY_PATHS);
  const stamp = newRunStamp(context);
  await onSettled?.(config, stamp);
  const [machine, protection, setup] = await Promise.all([
    gatherFacts(context, placement, agents, config, request.remote, stamp),
    survey(config, approver, placement),
    setupFacts(context, placement, agents, config),
  ]);
  const image = {
    versions: await versionsToBuild(context, config, options),
    project: await approver.toDockerfile(),
  };
  const facts = {
    ...machine,
    ...placement,
    protection,
    setup,
    image,
    extraEnv: extraEnv(context, sources, config.SANDY_EXTRA_ENV),
  };
  const planned = makePlan({ config, facts, request, agents });
  log.hide(Object.values(planned.secrets.host));
  for (const warning of planned.warnings) log.warn(warning);
  log.step(`Planned the sandbox ${sandbox.id}, with the session nonce ${facts.nonce}`);
  if (log.verbosity >= 3) log.detail(3, JSON.stringify(planned.plan, null, 2));
  return { ...planned, config };
}

/** An agent's own subcommand, such as `codex exec`, runs with no panes if it has no use for them or they cannot be shown. */
function withSubcommand(request: LaunchRequest, [agent, ...others]: Agent[]): LaunchRequest {
  if (request.command.kind !== 'panes' || request.daemon || !agent || others.length > 0) return request;
  const has = (kind: keyof Subcommands): boolean => subcommandAt(request.agentArgs, agent, kind) !== undefined;
  return has('headless') || (request.lacksTerminal && has('plain'))
    ? { ...request, command: { kind: 'headless' } }
    : request;
}

/**
 * The versions that are known to build. A pack that has none is about to be downloaded anyway, so its newest is looked
 * up now: under the name of a branch, the image would not say what it holds, and would be built again within a day.
 */
async function versionsToBuild(
  context: Context,
  { SANDY_SKILL_PACKS: wanted, SANDY_CA_CERTS: caCerts }: Config,
  { sandbox, rebuild, preview }: LaunchOptions,
): Promise<Record<string, string>> {
  const versions = rebuild ? {} : knownVersions(context, { sandbox });
  for (const pack of SKILL_PACKS.filter(({ name }) => !preview && wanted.includes(name) && !versions[name])) {
    const latest = await (await import('../../images/skill-source.ts')).latestPackVersion(context, { caCerts }, pack);
    if (latest) versions[pack.name] = latest;
  }
  return versions;
}
