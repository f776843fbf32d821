import { existsSync, writeFileSync } from 'node:fs';
import { refreshTokensIn } from '../agents/common/logins.ts';
import { agentNamed } from '../agents/index.ts';
import type { Reply, Request } from '../link/protocol.ts';
import { makeFolder, readText, removeTree, replaceFile } from '../shared/files.ts';
import { asObject, type JsonObject, parseObject } from '../shared/json.ts';
import { GUEST_DIR, LOGINS_DIR } from '../shared/layout.ts';

/** Follows the host's login, and tells whether the agent's vendor has refused it. */
export function lendLogin(home: string, { agent, login, renewing }: Request<'lendLogin'>): Reply<'lendLogin'> {
  if (login) {
    const path = `${home}/${agentNamed(agent).login.path}`;
    replaceFile(path, JSON.stringify(renewed(parseObject(readText(path)) ?? {}, parseObject(login) ?? {})));
  }
  makeFolder(LOGINS_DIR);
  if (renewing) writeFileSync(renewingMark(agent), '');
  else removeTree(renewingMark(agent));
  const report = `${LOGINS_DIR}/${agent}.refused`;
  const refused = existsSync(report);
  if (refused) removeTree(report);
  return { refused };
}

/** The file also holds what the user has signed in to during this run. Only that has a refresh token, and it stays. */
export function renewed(inside: JsonObject, lent: JsonObject): JsonObject {
  if (inside.refresh_token) return inside;
  const merged = (own: JsonObject, host: JsonObject): JsonObject => {
    const madeInside = Object.entries(own).filter(([, entry]) => refreshTokensIn(entry).length > 0);
    return { ...own, ...host, ...Object.fromEntries(madeInside) };
  };
  // Claude keeps the logins of all its MCP servers under one key.
  const mcpOAuth = merged(asObject(inside.mcpOAuth), asObject(lent.mcpOAuth));
  return { ...merged(inside, lent), ...(Object.keys(mcpOAuth).length > 0 && { mcpOAuth }) };
}

/** An agent that starts with an expired token fails or asks for a sign-in, so its command first waits for the new one. */
export function afterRenewal(agent: string, argv: string[]): string[] {
  return existsSync(renewingMark(agent)) ? [`${GUEST_DIR}/await-login`, renewingMark(agent), ...argv] : argv;
}

function renewingMark(agent: string): string {
  return `${LOGINS_DIR}/${agent}.renewing`;
}
