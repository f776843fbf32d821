import { hostPath } from '../../agents/common/host-paths.ts';
import { isKeyVariable } from '../../agents/setup/secrets.ts';
import type { Agent, BrokerRoute } from '../../agents/types.ts';
import type { Config } from '../../config/keys.ts';
import type { Context } from '../../host/context.ts';
import type { Mount } from '../../shared/mounts.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable } from '../../shared/text.ts';
import type { CarriedSetup, SetupKind } from '../../shared/user-setup.ts';
import type { Placement } from '../../workspace/placement.ts';

/** The host's set-up of one agent, ready to go in. */
export interface SetupFacts {
  carried: CarriedSetup;
  mounts: Mount[];
  env: Record<string, string>;
  routes: BrokerRoute[];
  /** The values that `routes` send, and those of `credentials`. */
  secrets: Record<string, string>;
  /** What to call each secret that goes in. */
  credentials: string[];
  /** Where a credential for a model was found. */
  signIn?: string;
  /** The base URLs of the providers that need no key, and so do not pass the broker. */
  directProviders: string[];
  goesIn: Partial<Record<SetupKind, string[]>>;
  /** What was adapted or left out, each with its reason. */
  notes: string[];
  warnings: string[];
}

/** Collects `SetupFacts`, and knows where each path of the host lies inside. */
export class Inventory {
  readonly context: Context;
  readonly placement: Placement;
  readonly agent: Agent;
  readonly config: Config;
  /** The model keys and GitHub tokens that the host's environment and sandy's settings hold. */
  readonly knownKeys: string[];
  /** Each directory that a variable has moved on the host, with its usual place inside. */
  readonly moves: { variable: string; source: string; target: string }[];
  /** Copies travel in one message on the link, which has a cap. */
  readonly room = { bytes: 4 << 20, files: 4000, mounts: 200, searchedBytes: 64 << 20, searchedFiles: 20_000 };
  /** The scripts whose loads are carried, and with a slash the links that are being followed. */
  readonly followed = new Set<string>();
  readonly facts: SetupFacts = {
    carried: { files: [], settings: [], links: {}, commands: [] },
    ...{
      mounts: [],
      env: {},
      routes: [],
      secrets: {},
      credentials: [],
      directProviders: [],
      goesIn: {},
      notes: [],
      warnings: [],
    },
  };

  constructor(context: Context, placement: Placement, agent: Agent, config: Config) {
    this.context = context;
    this.placement = placement;
    this.agent = agent;
    this.config = config;
    this.knownKeys = [...Object.entries(context.env), ...Object.entries(config)].flatMap(([name, value]) =>
      isKeyVariable(name) && typeof value === 'string' ? [value] : [],
    );
    const folder = agent.userSetup?.keeps[0] ?? '';
    this.moves = Object.entries(agent.folderVariables ?? {})
      .filter(([, moved]) => moved[folder] === '' && this.source(folder) !== `${context.userHome}/${folder}`)
      .map(([variable]) => ({ variable, source: this.source(folder), target: this.target(folder) }));
  }

  wants(kind: SetupKind): boolean {
    const chosen = this.config.SANDY_CARRY;
    return !chosen.includes('none') && (chosen.includes('all') || chosen.includes(kind));
  }

  /** Where the host keeps the file that usually lies at this path below the home. */
  source(path: string): string {
    return hostPath(this.agent, this.context, path);
  }

  target(path: string): string {
    return `${this.placement.sandboxHome}/${path}`;
  }

  /** Where a path of the host belongs inside. */
  inside(path: string): string {
    const { workspace, sandboxHome } = this.placement;
    const places = [
      ...this.moves,
      { source: workspace.path, target: workspace.sandboxPath },
      { source: this.context.userHome, target: sandboxHome },
    ];
    const place = places.find(({ source }) => isWithin(source, path));
    return place ? place.target + path.slice(place.source.length) : path;
  }

  /** A path of the host as the user would write it. */
  shown(path: string): string {
    const { userHome } = this.context;
    return isWithin(userHome, path) ? `~${path.slice(userHome.length)}` : path;
  }

  has(target: string): boolean {
    const { carried, mounts } = this.facts;
    return carried.files.some(({ path }) => isWithin(target, path)) || mounts.some((it) => isWithin(it.target, target));
  }

  list(kind: SetupKind, what: string): void {
    this.facts.goesIn[kind] = [...new Set([...(this.facts.goesIn[kind] ?? []), printable(what)])];
  }

  /** The user is told once. */
  note(text: string): void {
    addOnce(this.facts.notes, text);
  }

  /** The user is told at each launch. */
  warn(text: string): void {
    addOnce(this.facts.warnings, text);
  }

  nameSecret(what: string, value?: string): void {
    addOnce(this.facts.credentials, what);
    if (value) this.facts.secrets[`setup:${what}`] = value;
  }
}

function addOnce(texts: string[], text: string): void {
  if (!texts.includes(printable(text))) texts.push(printable(text));
}
