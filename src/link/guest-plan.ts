// What the supervisor tells the guest about its sandbox.

import type { JsonObject } from '../shared/json.ts';
import type { CarriedSetup } from '../shared/user-setup.ts';
import type { GuestNetwork } from './network.ts';

/** The guest's share of the plan. It holds no secret. */
export interface GuestPlan {
  /** The workspace's path inside. */
  workspace: string;
  /** Its path under `SANDY_PATHS=mapped` and the bash sandy, by which agents may have filed their conversations. */
  mappedWorkspace: string;
  home: string;
  /** Entries of `/home` that are symlinks to `home`. */
  homeAliases: string[];
  /** For every command. */
  env: Record<string, string>;
  /** Folders that come before the engine's own search path. */
  path: string[];
  /** The sandbox's global git configuration, in order. A key may repeat. */
  gitConfig: [key: string, value: string][];
  network: GuestNetwork;
  /** In the user's order. */
  agents: AgentPlan[];
  /** What every agent should know about its sandbox, in Markdown. */
  note: string;
  skills: Skill[];
  /** Links to make in the home, each to a folder of the workspace. */
  homeLinks: Record<string, string>;
}

export interface AgentPlan {
  name: string;
  /** For this agent and for `--exec`, not for other agents. */
  env: Record<string, string>;
  /** The user's arguments for it. */
  args: string[];
  /** Those of `args` that come from `SANDY_AGENT_ARGS`. Absent when there are none. */
  configuredArgs?: string[];
  /** Only the agent's own module reads these. */
  options: JsonObject;
}

/** Instructions that each agent gets in its own format. */
export interface Skill {
  name: string;
  description: string;
  /** Markdown. */
  body: string;
}

/** What enters the sandbox and may be private. It travels on the link only, and is never stored or shown. */
export interface GuestSecrets {
  env: Record<string, string>;
  agents: Record<string, AgentSecrets>;
}

export interface AgentSecrets {
  env: Record<string, string>;
  /** Texts for the agent's seeding, under names that its module chose. */
  seeds: Record<string, string>;
  /** The user's own set-up of it. */
  setup?: CarriedSetup;
  /** The text of its login file, for this run only. */
  login?: string;
}
