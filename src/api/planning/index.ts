import { selectAgents } from '../../agents/index.ts';
import type { Setting } from '../../config/file.ts';
import type { Config } from '../../config/keys.ts';
import { appliedSettings, configFrom, extraEnv, readSources } from '../../config/load.ts';
import { gatherFacts } from '../../facts/index.ts';
import { type ProtectionFacts, protectionFacts } from '../../facts/protection.ts';
import type { Context } from '../../host/context.ts';
import { type LaunchRequest, makePlan, type Planned } from '../../plan/index.ts';
import { identifySandbox } from '../../store/identity.ts';
import type { Workspace } from '../../workspace/identity.ts';
import { type Placement, placeWorkspace } from '../../workspace/placement.ts';
import type { Asking } from './approvals.ts';
import { Approver } from './approvals.ts';
import { checkSettings } from './check-settings.ts';
import { versionsToBuild } from './first-versions.ts';

const MAX_PROBLEMS_SHOWN = 20;

export interface LaunchOptions extends Asking {
  workspace: Workspace;
  request: LaunchRequest;
  /** The settings that flags gave. */
  settings: Setting[];
  rebuild: boolean;
}

/** Settings and facts in, plan out. It writes nothing but what the operator approves. */
export function planLaunch(context: Context, options: LaunchOptions): Promise<Planned> {
  return planWith(context, options, async (config, approver, placement) => {
    await approver.toWorkspace();
    return protectionFacts(context, placement, config, approver);
  });
}

/** Good for its image and its secrets. It never looks through the workspace, so no sandbox may start from it. */
export function planWithoutWorkspace(context: Context, options: LaunchOptions): Promise<Planned> {
  return planWith(context, options, async () => undefined);
}

async function planWith(
  context: Context,
  options: LaunchOptions,
  survey: (config: Config, approver: Approver, placement: Placement) => Promise<ProtectionFacts | undefined>,
): Promise<Planned> {
  const { log } = context;
  const { workspace, request, settings } = options;
  const approver = new Approver(context, workspace, options);
  const sources = readSources(context, workspace.path);
  for (const { message } of sources.problems.slice(0, MAX_PROBLEMS_SHOWN)) log.warn(message);
  const choices = { approved: await approver.toSettings(sources), flags: settings };
  const config = configFrom(context, sources, choices);
  checkSettings(context, config, appliedSettings(context, sources, choices), workspace.path);
  log.verbosity = config.SANDY_VERBOSE;
  const agents = selectAgents(config.SANDY_AGENT);
  const placement = placeWorkspace(
    context,
    { sandbox: identifySandbox(workspace.path), workspace },
    config.SANDY_PATHS,
  );
  const [machine, protection] = await Promise.all([
    gatherFacts(context, placement, agents, config, request.remote),
    survey(config, approver, placement),
  ]);
  const image = {
    versions: await versionsToBuild(context, config, options),
    project: await approver.toDockerfile(),
  };
  const facts = {
    ...machine,
    ...placement,
    protection,
    image,
    extraEnv: extraEnv(context, sources, config.SANDY_EXTRA_ENV),
  };
  const planned = makePlan({ config, facts, request, agents });
  log.hide(Object.values(planned.secrets.host));
  for (const warning of planned.warnings) log.warn(warning);
  log.step(`Planned the sandbox ${workspace.name}, with the session nonce ${facts.nonce}`);
  if (log.verbosity >= 3) log.detail(3, JSON.stringify(planned.plan, null, 2));
  return planned;
}
