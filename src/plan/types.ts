import type { BrokerRoute, SignIn } from '../agents/types.ts';
import type { CheckpointSettings } from '../checkpoints/settings.ts';
import type { NetworkPlan } from '../gateway/types.ts';
import type { ImagePlan } from '../images/types.ts';
import type { GuestPlan, GuestSecrets, Skill } from '../link/guest-plan.ts';
import type { TimeZone } from '../link/protocol.ts';
import type { Mount } from '../shared/mounts.ts';
import type { SandboxIdentity } from '../store/identity.ts';
import type { Guards } from '../store/schemas/guards.ts';
import type { Workspace } from '../workspace/identity.ts';
import type { ClusterPlan } from './cluster.ts';
import type { HandoffPlan } from './handoff.ts';
import type { SetupReport } from './setup.ts';

/** One launch, as plain data with no secret in it. Every engine carries out the same plan. */
export interface Plan {
  format: 1;
  sandbox: SandboxIdentity;
  /** `name` is the released spelling of `sandbox.id`, for those who read a printed or stored plan. */
  workspace: Workspace & { name: string };
  /** `SANDY_HOME`, and this sandbox's folders in it. */
  home: string;
  sandboxDir: string;
  runDir: string;
  /** Absent from the plans of earlier releases, which kept these files in `runDir`. */
  mountsDir?: string;
  user: { uid: number; gid: number };
  launchedAt: string;
  /** Tells this launch from every other. */
  nonce: string;
  /** The sandbox outlives the command that started it. */
  daemon: boolean;
  /** Set when `--update-sessions` restarted it. */
  updatedAt?: string;
  /** What the operator asked to run. */
  command: LaunchCommand;
  image: ImagePlan;
  limits: Limits;
  timeZone?: TimeZone;
  /** `all`, or device ids separated by commas. */
  gpu?: string;
  /** The operator's choice, or `auto`. */
  engine: string;
  link: 'auto' | 'socket' | 'stdio';
  /** The OCI runtime's name. Absent for the engine's default. */
  runtime?: string;
  /** Only where the engine may be a cluster. */
  cluster?: ClusterPlan;
  /** Parents come before their children. */
  mounts: Mount[];
  /** What the supervisor watches in the workspace. */
  guards?: Guards;
  checkpoints?: CheckpointPlan;
  /** Only a task has it: `SANDY_TASK_COPY` and `SANDY_TASK_SETUP`. */
  task?: { copy: string[]; setUp?: string };
  network: NetworkPlan;
  /** Keys that stay on the host, and where they may go. */
  broker: BrokerRoute[];
  /** The tokens that the run may use through the broker, until the operator sets another figure. Absent for no cap. */
  tokenBudget?: number;
  /** The agents that have a provider which does not pass the broker. */
  partlyMetered?: string[];
  /**
   * The names of the secret variables that go in, and whether keys stay with the broker. A supervisor that takes over
   * lets in no more.
   */
  admitted?: { brokered: boolean; variables: string[] };
  /** By agent. */
  signIns: Record<string, SignIn>;
  /** By agent. Absent for one of which the host has no set-up. */
  setup?: Record<string, SetupReport>;
  /** The place in `guest.agents` of the agent that gets notices. */
  noticeTarget: number;
  /** Absent when handoff is off. */
  handoff?: HandoffPlan;
  /** Set when the host relays Telegram. */
  telegram?: { senders: string[] };
  /** Only a background sandbox has it. With no `command`, the desktop shows them. */
  notify?: { command?: string };
  /** What the operator is told at the first launch to which it applies. */
  hints?: string[];
  guest: GuestPlan;
}

/** Absent from the plans of earlier releases. A task's copy is made by these settings also when `isOn` is false. */
export interface CheckpointPlan extends CheckpointSettings {
  isOn: boolean;
}

/** The paths of a run. They can be derived even when its plan is lost. */
export type RunPlace = Pick<Plan, 'sandbox' | 'workspace' | 'home' | 'sandboxDir' | 'runDir'>;

/** All that an engine on this machine may read to make a sandbox. So where two of these are equal, so are the sandboxes. */
export interface EnginePlan
  extends RunPlace,
    Pick<Plan, 'mountsDir' | 'user' | 'launchedAt' | 'daemon' | 'updatedAt'>,
    Pick<Plan, 'image' | 'limits' | 'gpu' | 'link' | 'runtime' | 'mounts'> {
  network: Pick<NetworkPlan, 'mode' | 'lan' | 'blocked' | 'allowOpenLan'>;
  guest: Pick<GuestPlan, 'home' | 'homeAliases' | 'workspace' | 'path'> & { env: { PYTHONUSERBASE?: string } };
}

/** `panes` is the agents in tmux. `headless` is the first agent alone, with no terminal interface, and with `acp` it serves an editor. */
export type LaunchCommand = { kind: 'panes' } | { kind: 'headless'; acp?: true } | { kind: 'exec'; argv: string[] };

export interface Limits {
  cpus: number;
  memoryBytes: number;
  /** The operator did not choose the memory, so an engine in a smaller machine may lower it. */
  memoryIsDefault: boolean;
  processes: number;
}

/** The values that go with a plan. They live in the supervisor's memory only. */
export interface Secrets {
  /** What stays on the host, by the names that the plan uses. */
  host: Record<string, string>;
  guest: GuestSecrets;
}

/** What one feature adds to a launch. */
export interface PlanPart {
  mounts?: Mount[];
  env?: Record<string, string>;
  path?: string[];
  /** Settings files for the guest to write, by absolute path. */
  files?: Record<string, string>;
  gitConfig?: GuestPlan['gitConfig'];
  skills?: Skill[];
  /** Markdown for `guest.note`. */
  note?: string;
  homeLinks?: GuestPlan['homeLinks'];
  /** Joins `Secrets.host`. */
  hostSecrets?: Record<string, string>;
  /** Variables for every command that must stay out of the plan. */
  secretEnv?: Record<string, string>;
  /** Allowlist entries that the feature needs in strict mode. */
  hosts?: string[];
  /** Base URLs that the sandbox calls with no broker between. */
  directUpstreams?: string[];
  /** What to call each real credential that the feature puts inside, when the launch lists them. */
  credentials?: string[];
  warnings?: string[];
  /** What the operator need hear only once for each sandbox. */
  hints?: string[];
}
