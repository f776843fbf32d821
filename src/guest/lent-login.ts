import { existsSync, writeFileSync } from 'node:fs';
import { agentNamed } from '../agents/index.ts';
import type { Reply, Request } from '../link/protocol.ts';
import { makeFolder, readText, removeTree, replaceFile } from '../shared/files.ts';
import { asObject, parseObject } from '../shared/json.ts';
import { GUEST_DIR, LOGINS_DIR } from '../shared/layout.ts';

/** Follows the host's login, and tells whether the agent's vendor has refused it. */
export function lendLogin(home: string, { agent, login, renewing }: Request<'lendLogin'>): Reply<'lendLogin'> {
  if (login) {
    const path = `${home}/${agentNamed(agent).login.path}`;
    const [own, lent] = [parseObject(readText(path)), parseObject(login)];
    // The same file holds what the user has signed in to during this run, such as another provider or an MCP server.
    const mcpOAuth = own?.mcpOAuth ? { ...asObject(own.mcpOAuth), ...asObject(lent?.mcpOAuth) } : lent?.mcpOAuth;
    replaceFile(path, JSON.stringify({ ...own, ...lent, mcpOAuth }));
  }
  makeFolder(LOGINS_DIR);
  if (renewing) writeFileSync(renewingMark(agent), '');
  else removeTree(renewingMark(agent));
  const report = `${LOGINS_DIR}/${agent}.refused`;
  const refused = existsSync(report);
  if (refused) removeTree(report);
  return { refused };
}

/** An agent that starts with an expired token fails or asks for a sign-in, so its command first waits for the new one. */
export function afterRenewal(agent: string, argv: string[]): string[] {
  return existsSync(renewingMark(agent)) ? [`${GUEST_DIR}/await-login`, renewingMark(agent), ...argv] : argv;
}

function renewingMark(agent: string): string {
  return `${LOGINS_DIR}/${agent}.renewing`;
}
