import { readText } from '../../shared/files.ts';
import { asObject, type JsonObject } from '../../shared/json.ts';
import { GUEST_DIR } from '../../shared/layout.ts';
import { hasFlag } from '../arguments.ts';
import { JSON_SETTINGS, updateSettings } from '../common/settings-file.ts';
import { parseSettings } from '../settings.ts';
import type { AgentPlace } from '../types.ts';
import type { ClaudeOptions } from './index.ts';

const MARKETPLACES = {
  'claude-plugins-official': { source: { source: 'github', repo: 'anthropics/claude-plugins-official' } },
  'sandy-plugins': { source: { source: 'github', repo: 'rappdw/sandy-plugins' } },
};
const RETIRED_MARKETPLACES = ['thinkkit', 'ait', 'pka-skills'];
/** Commands that this sandy or the bash one put into the settings. */
const SANDY_COMMAND = /"\/(opt\/sandy|usr\/local)\/bin\/sandy-|\/cmux-notify\.sh/;
const DEFAULTS = {
  spinnerTipsEnabled: false,
  statusLine: { type: 'command', command: `${GUEST_DIR}/bin/sandy-claude-statusline`, padding: 0 },
};

/** From weakest to strongest: sandy's defaults, the file as the sandbox and the host have made it, what sandy needs. */
export function seedSettings(place: AgentPlace): string[] {
  return updateSettings(`${place.home}/.claude/settings.json`, JSON_SETTINGS, (previous) => {
    const own = Object.entries(withoutSandy(previous)).filter(([, value]) => value !== undefined);
    return withSandy(place, { ...DEFAULTS, ...Object.fromEntries(own) });
  });
}

/** Claude's own sandbox cannot start inside another. A project's settings outrank the user's, and only a flag outranks them. */
export function withoutOwnSandbox({ workspace, args }: AgentPlace): string[] {
  const isOn = (name: string): boolean =>
    asObject(parseSettings(readText(`${workspace}/.claude/${name}`))?.sandbox).enabled === true;
  const isNeeded = ['settings.json', 'settings.local.json'].some(isOn) && !hasFlag(args, '--settings');
  return isNeeded ? ['--settings={"sandbox":{"enabled":false}}'] : [];
}

function withSandy(place: AgentPlace, settings: JsonObject): JsonObject {
  const { skipPermissions, getsNotices, auditsTools, notifiesCmux } = place.options as ClaudeOptions;
  const permissions = { ...asObject(settings.permissions) };
  if (skipPermissions) permissions.defaultMode = 'bypassPermissions';
  // Left to itself, Claude Code starts in a mode that decides without asking.
  else if (['bypassPermissions', undefined].includes(permissions.defaultMode as string))
    permissions.defaultMode = 'default';
  const hooks = { ...asObject(settings.hooks) };
  const addHook = (event: string, matcher: string, helper: string): void => {
    const others = Array.isArray(hooks[event]) ? hooks[event] : [];
    hooks[event] = [...others, { matcher, hooks: [{ type: 'command', command: `${GUEST_DIR}/bin/${helper}` }] }];
  };
  if (auditsTools) addHook('PreToolUse', '', 'sandy-tool-audit');
  if (notifiesCmux) addHook('Notification', 'permission_prompt|idle_prompt', 'sandy-cmux-notify');
  const marketplaces = Object.entries({ ...MARKETPLACES, ...asObject(settings.extraKnownMarketplaces) });
  return {
    ...settings,
    permissions,
    hooks: Object.keys(hooks).length > 0 ? hooks : undefined,
    extraKnownMarketplaces: Object.fromEntries(marketplaces.filter(([name]) => !RETIRED_MARKETPLACES.includes(name))),
    skipDangerousModePermissionPrompt: skipPermissions,
    skipAutoPermissionPrompt: skipPermissions,
    // In bypass mode Claude would hold each notice behind a dialog. Only this sandbox can reach the inbox.
    ...(getsNotices && { crossSessionInbound: 'accept' }),
  };
}

/** Takes out what an earlier launch put in, so that a feature that is now off leaves nothing. */
function withoutSandy(settings: JsonObject): JsonObject {
  const isOurs = (value: unknown): boolean => SANDY_COMMAND.test(JSON.stringify(value) ?? '');
  const hooks = Object.entries(asObject(settings.hooks)).flatMap(([event, entries]) => {
    const kept = Array.isArray(entries) ? entries.filter((entry) => !isOurs(entry)) : [];
    return kept.length > 0 ? [[event, kept]] : [];
  });
  const { defaultMode, ...rules } = asObject(settings.permissions);
  return {
    ...settings,
    hooks: Object.fromEntries(hooks),
    permissions: ['bypassPermissions', 'default', undefined].includes(defaultMode as string)
      ? rules
      : settings.permissions,
    statusLine: isOurs(settings.statusLine) ? undefined : settings.statusLine,
    crossSessionInbound: undefined,
    sandbox: settings.sandbox && { ...asObject(settings.sandbox), enabled: undefined },
  };
}
