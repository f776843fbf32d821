// What a sandbox gets of a host's login lies in the agent's state folder for one run: a placeholder, a token or a copy.
// `logins/AGENT.lent` says that the file there is of that kind. `logins/AGENT.own` is a login made inside, set aside.

import { existsSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { hostPath } from '../../agents/common/host-paths.ts';
import { refreshTokensIn } from '../../agents/common/logins.ts';
import { AGENTS, agentNamed } from '../../agents/index.ts';
import type { Agent } from '../../agents/types.ts';
import { readOwnLogin } from '../../facts/agents.ts';
import { readUserFile } from '../../facts/user-files.ts';
import type { Context } from '../../host/context.ts';
import type { RunPlace } from '../../plan/types.ts';
import { isObject, parseObject } from '../../shared/json.ts';
import { mark } from '../../store/durable.ts';
import { IN_SANDBOX } from '../../store/layout.ts';
import * as untrusted from '../../untrusted/index.ts';
import type { Session } from '../session.ts';

const FOLDER = IN_SANDBOX.logins;

export async function loginService(session: Session): Promise<void> {
  const { broker, signIns = {} } = session.plan;
  makeRoom(session);
  if (broker.some(({ token }) => token) || Object.values(signIns).some(({ lent }) => lent))
    (await import('../tokens/index.ts')).supplyTokens(session);
}

/** Makes room for the files that the guest will write, and removes them after the run. */
function makeRoom(session: Session): void {
  const { context, plan, secrets } = session;
  const root = plan.sandboxDir;
  session.afterStop(() => restoreLogins(context, plan));
  if (session.adopted) return;
  restoreLogins(context, plan);
  for (const { name } of plan.guest.agents) dropHostLogin(session, agentNamed(name));
  for (const { name, login } of AGENTS.filter((agent) => secrets.guest.agents[agent.name]?.login)) {
    untrusted.moveAside(root, login.stored, { root, path: IN_SANDBOX.ownLogin(name) }, 'stopped');
    mark(join(root, IN_SANDBOX.lentLogin(name)));
  }
}

/** A stored login that has the host's own refresh token is a copy, marked or not. Renewing it would sign the host out. */
function dropHostLogin({ context, plan }: Session, agent: Agent): void {
  const { stored, path } = agent.login;
  const own = parseObject(readOwnLogin(plan.sandboxDir, agent)) ?? {};
  if (refreshTokensIn(own).length === 0) return;
  const hosts = refreshTokensIn(parseObject(readUserFile(context, plan.workspace, hostPath(agent, context, path))));
  const isHosts = (value: unknown): boolean => refreshTokensIn(value).some((token) => hosts.includes(token));
  if (!isHosts(own)) return;
  // The file may also have entries that were made inside, such as a sign-in to another provider.
  const rest = Object.entries(own).filter(([, entry]) => !isHosts(entry));
  if (!rest.some(([, entry]) => isObject(entry))) untrusted.removeTree(plan.sandboxDir, stored, 'stopped');
  else untrusted.writeFileAtomic(plan.sandboxDir, stored, JSON.stringify(Object.fromEntries(rest)), 'stopped', 0o600);
}

/** It can be cut off at any step and run again. */
export function restoreLogins(_context: Context, { sandboxDir: root }: RunPlace): void {
  if (!existsSync(join(root, FOLDER))) return;
  for (const { name, login } of AGENTS) {
    const [lent, own] = [join(root, IN_SANDBOX.lentLogin(name)), IN_SANDBOX.ownLogin(name)];
    if (existsSync(lent)) {
      // An interrupted write may have left temporary files that hold the login too.
      const [folder, file] = [dirname(login.stored), basename(login.stored)];
      for (const entry of untrusted.listEntries(root, folder) ?? [])
        if (entry.name.startsWith(`${file}.`)) untrusted.removeTree(root, `${folder}/${entry.name}`, 'stopped');
      untrusted.removeTree(root, login.stored, 'stopped');
      rmSync(lent);
    }
    if (untrusted.statEntry(root, own)) untrusted.moveAside(root, own, { root, path: login.stored }, 'stopped');
  }
}
