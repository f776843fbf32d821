import { agentNamed } from '../../agents/index.ts';
import type { LoginMode } from '../../agents/tokens.ts';
import { secretsOf } from '../../gateway/broker.ts';
import type { Context } from '../../host/context.ts';
import type { Plan, Secrets } from '../../plan/types.ts';
import { planWithoutWorkspace } from '../planning/index.ts';

/**
 * The secrets for a plan that is already running, from where a launch would find them now. This environment may be
 * another than the launch's, so a value is taken only where the running plan has the same use for it.
 */
export async function fetchSecrets(context: Context, plan: Plan): Promise<Secrets> {
  const { brokered = true, variables = [] } = plan.admitted ?? {};
  const settings = Object.entries({
    SANDY_AGENT: plan.guest.agents.map(({ name }) => name).join(','),
    SANDY_BROKER: brokered ? '1' : '0',
    SANDY_LOGINS: plan.guest.agents.map(({ name }) => `${name}:${loginModeIn(plan, name)}`).join(','),
  }).map(([name, text]) => ({ name, text, origin: 'the running sandbox' }));
  const request = { command: plan.command, agentArgs: [], newSession: false, daemon: true };
  const now = await planWithoutWorkspace(context, {
    sandbox: plan.sandbox,
    workspace: plan.workspace,
    request,
    settings,
    rebuild: false,
  });

  const host = { ...now.secrets.host };
  const uses = ({ broker }: Plan): { secret: string; upstream: string }[] =>
    broker.flatMap((route) => secretsOf(route).map((secret) => ({ secret, upstream: route.upstream })));
  for (const { secret, upstream } of uses(plan)) {
    if (uses(now.plan).some((use) => use.secret === secret && use.upstream === upstream)) continue;
    const why = host[secret] ? 'is now meant for another base URL' : 'is not set now';
    context.log.warn(
      `The sandbox was started with ${secret}, which ${why}. Set it as it was, then restart the sandbox.`,
    );
    delete host[secret];
  }
  // A key helper's answer belongs to the base URL that is set beside it.
  const moved = plan.broker.filter(
    ({ token, name, upstream }) => token && !now.plan.broker.some((it) => it.name === name && it.upstream === upstream),
  );
  for (const { agent = '', token = '' } of moved) {
    const source = agentNamed(agent).tokenSources?.[token];
    for (const name of source?.kind === 'command' ? (source.secrets ?? []) : []) delete host[name];
  }
  const admitted = (env: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(env).filter(([name]) => variables.includes(name)));
  // The settings files were written at launch, so a new supervisor need not send their texts.
  const agents = Object.entries(now.secrets.guest.agents).map(([name, { env }]) => [
    name,
    { env: admitted(env), seeds: {} },
  ]);
  return { host, guest: { env: admitted(now.secrets.guest.env), agents: Object.fromEntries(agents) } };
}

/** Earlier releases copied every login, and their routes name no agent. Under `copy`, no key in a login file is brokered. */
function loginModeIn({ signIns, broker }: Plan, agent: string): LoginMode {
  return signIns?.[agent]?.mode ?? (broker.some((route) => route.agent === agent) ? 'lend' : 'copy');
}
