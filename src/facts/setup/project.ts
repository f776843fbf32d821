// The sandbox reads a project's own settings as they are. sandy can only say what in them will not work there.
import { join } from 'node:path';
import { formatOf } from '../../agents/common/formats.ts';
import { variablesIn } from '../../agents/setup/endpoints.ts';
import { findKey } from '../../agents/setup/keys.ts';
import { importsIn } from '../../agents/setup/mentions.ts';
import { withoutKeys } from '../../agents/setup/secrets.ts';
import { isBaseUrl } from '../../shared/base-url.ts';
import { asObject } from '../../shared/json.ts';
import { expandTilde } from '../../shared/paths.ts';
import * as untrusted from '../../untrusted/index.ts';
import { carryHooks, carryServerCommands, missingVariables } from './commands.ts';
import type { Inventory } from './inventory.ts';
import type { Located } from './tree.ts';

export function checkProjectFile(inventory: Inventory, name: string): void {
  const source = join(inventory.placement.workspace.path, name);
  const text = untrusted.textAt(source);
  if (!text || inventory.config.SANDY_HIDE.includes(name)) return;
  const file: Located = { source, real: source, kind: 'file' };
  if (withoutKeys(text, inventory.knownKeys) !== text)
    inventory.warn(
      `The workspace's ${name} holds a model key or a GitHub token, which the agent can read. Move it to your user settings, or set SANDY_HIDE=${name}.`,
    );
  if (name.endsWith('.md')) {
    for (const path of importsIn(text).filter((it) => it.startsWith('~/'))) {
      const named = expandTilde(path, inventory.context.userHome);
      if (untrusted.statAt(named) && !inventory.has(inventory.inside(named)))
        inventory.note(`${path}, from the workspace's ${name}, is left out. --mount shows it.`);
    }
    return;
  }
  const settings = formatOf(name).parse(text) ?? {};
  for (const { name: key, value } of inventory.agent.userSetup?.projectBaseUrls?.flatMap((it) =>
    findKey(settings, it),
  ) ?? []) {
    if (!isBaseUrl(value)) continue;
    inventory.facts.directProviders.push(value);
    inventory.warn(
      `${key} in the workspace's ${name} leads past the broker, so no key of yours is added there. Move it to the workspace's .sandy/config, and approve it.`,
    );
  }
  carryHooks(inventory, file, 'hooks', settings.hooks);
  for (const server of ['mcpServers.*', 'mcp_servers.*', 'mcp.*'].flatMap((key) => findKey(settings, key))) {
    const title = `The MCP server ${server.name} in the workspace's ${name}`;
    carryServerCommands(inventory, file, asObject(server.value), title);
    const wanted = missingVariables(inventory, title, variablesIn(JSON.stringify(server.value)));
    if (wanted) inventory.note(wanted);
  }
}
