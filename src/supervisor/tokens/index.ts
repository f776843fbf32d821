// Keeps a sandbox supplied with the host's short-lived tokens: the broker adds them, or they are lent.
import { agentNamed } from '../../agents/index.ts';
import type { TokenSource } from '../../agents/tokens.ts';
import type { BrokerRoute } from '../../agents/types.ts';
import { type BrokerStep, credentialOf, isListed } from '../../gateway/broker.ts';
import { BrokerReply } from '../../gateway/failure.ts';
import { sha256 } from '../../shared/hash.ts';
import type { Session } from '../session.ts';
import { CommandStore } from './command-store.ts';
import type { TokenHost } from './host.ts';
import { TokenKeeper, type TokenStore } from './keeper.ts';
import { keepLending } from './lending.ts';
import { LoginStore } from './login-store.ts';

/** So many of the latest values stay among the host's secrets. Older ones have long been replaced. */
const MAX_REMEMBERED = 256;

export function supplyTokens(session: Session): void {
  const { plan, secrets } = session;
  const hide = hider(session);
  const keeperOf = (agent: string, store: TokenStore): TokenKeeper => {
    const keeper = new TokenKeeper(store, (text) => session.warn('supervisor', text));
    keeper.onHealth = (failing) => session.events.emit({ type: 'sign-in', agent, failing });
    return keeper;
  };
  const keepers = new Map<string, TokenKeeper>();
  for (const route of plan.broker) {
    if (!route.token || !route.agent) continue;
    const host = hostOf(session, route.agent, hide);
    const source = sourceOf(host, route.token);
    const store = source.kind === 'login' ? new LoginStore(host, source) : new CommandStore(host, source, secrets.host);
    // Routes that carry the same token share its renewals and its warning.
    const id = `${route.agent}:${route.token}`;
    const keeper = keepers.get(id) ?? keeperOf(route.agent, store);
    keepers.set(id, keeper);
    session.brokerSteps.push(addingToken(route, keeper, secrets.host));
  }
  for (const [agent, { lent }] of Object.entries(plan.signIns)) {
    if (!lent) continue;
    const host = hostOf(session, agent, hide);
    const source = sourceOf(host, lent.source);
    if (source.kind !== 'login') continue;
    const store = new LoginStore(host, source);
    keepLending(session, agent, keeperOf(agent, store), () => source.lend(store.text ?? '', lent.entries));
  }
}

/** A 401 goes back to the agent, whose next try waits for the renewal. */
export function addingToken(own: BrokerRoute, keeper: TokenKeeper, secrets: Record<string, string>): BrokerStep {
  return async (outbound, route, { method, url }) => {
    if (route.name !== own.name || !isListed(route, method, url)) return outbound;
    const token = await keeper.fresh();
    // At a 401 an agent would show its own advice, which is to sign in inside.
    if (typeof token === 'string') throw new BrokerReply(400, token);
    const usual = credentialOf(route, { ...secrets, [route.secret ?? '']: token.value });
    const further = Object.entries(token.headers ?? {}).filter(([name]) => !route.headers?.[name]);
    return {
      ...outbound,
      credential: [...usual, ...further.flat()],
      observers: [...(outbound.observers ?? []), ({ statusCode }) => statusCode === 401 && keeper.refused(token)],
    };
  };
}

function hostOf({ context, plan }: Session, name: string, hide: TokenHost['hide']): TokenHost {
  const agent = agentNamed(name);
  const folders = Object.keys(agent.folderVariables ?? {}).map((key) => [key, plan.signIns[name]?.folders?.[key]]);
  const env = { ...context.env, ...Object.fromEntries(folders) };
  return { agent, context: { ...context, env }, workspace: plan.workspace, hide };
}

function sourceOf({ agent }: TokenHost, name: string): TokenSource {
  const source = agent.tokenSources?.[name];
  if (!source) throw new Error(`this sandy cannot get the token "${name}" for ${agent.title}`);
  return source;
}

/** As host secrets, new tokens are kept out of logs and handoffs like those that the launch found. */
function hider({ context, secrets }: Session): TokenHost['hide'] {
  const names: string[] = [];
  return (values) => {
    context.log.hide(values);
    for (const value of values) {
      const name = `renewed:${sha256(value)}`;
      if (!secrets.host[name]) names.push(name);
      secrets.host[name] = value;
    }
    for (const name of names.splice(0, Math.max(0, names.length - MAX_REMEMBERED))) delete secrets.host[name];
  };
}
