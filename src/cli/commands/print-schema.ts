import { AGENTS, agentsWith } from '../../agents/index.ts';
import { KEY_NAMES, KEYS, type Key, type Tier } from '../../config/keys.ts';
import type { Context } from '../../host/context.ts';
import { SKILL_PACKS } from '../../images/skill-packs.ts';
import { WORKFLOWS } from '../../protection/host-tools.ts';
import { PROTECTED_FILES, PROTECTED_GIT_FILES } from '../../protection/protected-paths.ts';
import type { JsonObject } from '../../shared/json.ts';
import { COMMIT, MIN_COMPATIBLE, VERSION } from '../../shared/release.ts';
import { allFlags } from '../flags.ts';
import { foldersFor } from './print-protected-paths.ts';

const SOURCES: Record<Tier, string[]> = {
  privileged: ['home_config', 'home_secrets', 'env'],
  passive: ['home_config', 'workspace_config', 'env'],
  'env-only': ['env'],
};

export function report(context: Context): string {
  const schema = {
    schema_version: 1,
    sandy: { version: VERSION, commit: COMMIT, sandbox_min_compat: MIN_COMPATIBLE },
    config: {
      privileged_keys: keysIn('privileged'),
      passive_keys: keysIn('passive'),
      env_only_keys: keysIn('env-only'),
    },
    cli_flags: allFlags().map(({ name, short, arg, description, feature }) => ({
      name,
      short,
      type: arg ? 'string' : 'flag',
      arg_name: arg,
      description,
      agents: feature && agentsWith(feature).map((agent) => agent.name),
    })),
    agents: AGENTS.map(({ name, install, features, probeOrder }) => ({
      name,
      image: install.image,
      features,
      credentials: { probe_order: probeOrder },
    })),
    protected_paths: {
      files: PROTECTED_FILES,
      git_files: PROTECTED_GIT_FILES,
      dirs_always_mount: foldersFor(context),
      dirs_workflow_edit_conditional: [WORKFLOWS],
    },
    skill_packs: SKILL_PACKS.map(({ name, repo }) => ({ name, repo })),
    compatibility: { current_schema_version: 1, supported_schema_versions: [1], deprecated_schema_versions: [] },
  };
  return `${JSON.stringify(schema)}\n`;
}

function keysIn(tier: Tier): JsonObject[] {
  return KEY_NAMES.filter((name) => KEYS[name].tier === tier).map((name) => {
    const key: Key = KEYS[name];
    return {
      name,
      type: key.type.name,
      choices: key.type.choices,
      default: key.default || undefined,
      pattern: key.type.pattern,
      since: key.since,
      stability: key.stability ?? 'stable',
      description: key.description,
      sources: SOURCES[tier],
      passive_approval_required: tier === 'privileged' || undefined,
    };
  });
}
