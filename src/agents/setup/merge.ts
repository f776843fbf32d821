import type { JsonObject } from '../../shared/json.ts';
import { isSame, isTable } from '../common/settings-file.ts';

/** Below these keys a list is a set of rules, to which both sides may add. */
const RULES = ['hooks', 'permissions', 'permission'];
/** Below these keys each entry is one whole. Half of the host's and half of another would describe no server. */
const SERVERS = ['mcpServers', 'mcp_servers', 'mcp', 'model_providers', 'provider'];

/**
 * The sandbox's settings with the host's over them. `lastHost` are the host's at the last launch: they tell what was
 * set inside, which stays, from what the host has since removed, which goes.
 */
export function mergeSettings(
  own: JsonObject,
  lastHost: JsonObject,
  host: JsonObject,
  path: string[] = [],
): JsonObject {
  const merged = Object.keys({ ...own, ...host }).flatMap((key) => {
    const [mine, last, theirs] = [own, lastHost, host].map((side) =>
      Object.hasOwn(side, key) ? side[key] : undefined,
    );
    const value = mergeValue(mine, last, theirs, [...path, key]);
    return value === undefined ? [] : [[key, value]];
  });
  return Object.fromEntries(merged);
}

function mergeValue(own: unknown, last: unknown, host: unknown, path: string[]): unknown {
  if (own === undefined || isSame(own, last)) return host;
  if (SERVERS.includes(path.at(-2) ?? '')) return last === undefined ? (host ?? own) : host;
  if (isTable(own) && (host === undefined || isTable(host)))
    return mergeSettings(own, isTable(last) ? last : {}, host ?? {}, path);
  if (!Array.isArray(own) || !RULES.includes(path[0] ?? '') || !Array.isArray(host ?? [])) return host ?? own;
  const fromHost = [last ?? [], host ?? []].flat();
  return [host ?? [], own.filter((item) => !fromHost.some((other) => isSame(item, other)))].flat();
}
