import type { Config } from '../config/keys.ts';
import type { AgentPlan, Skill } from '../link/guest-plan.ts';
import type { NoticeResult, PaneState } from '../link/protocol.ts';
import type { TranscriptEntry } from '../shared/activity.ts';
import type { JsonObject } from '../shared/json.ts';
import type { Mount } from '../shared/mounts.ts';
import type { Argv } from '../shared/run.ts';
import type { DeliveryRouteInfo } from './delivery/types.ts';
import type { PromptSyntax } from './prompt.ts';
import type { UserSetup } from './setup/types.ts';
import type { LoginMode, TokenSource } from './tokens.ts';

/** All that is particular to one agent. */
export interface Agent {
  name: string;
  /** As people call it. */
  title: string;
  install: AgentInstall;
  /** What it offers. `remote`, `skills` and `channels_NAME` admit it to those features. */
  features: string[];
  /** For `--print-schema`: where its credentials are sought, in order. */
  probeOrder: string[];
  /** Hosts that strict mode allows when this agent runs. */
  hosts: string[];
  /** Its own flag for further folders to work in. */
  folderFlag?: FolderFlag;
  /** Absent when its interactive command line takes no prompt. */
  promptSyntax?: PromptSyntax;
  /** It has no `--continue`, so sandy drops that flag for it, as the bash sandy does. */
  lacksContinue?: boolean;
  subcommands?: Subcommands;
  /** It serves the Agent Client Protocol through this package. Absent when it has a mode of its own for that, or none. */
  acpAdapter?: AgentInstall;
  /** What `plan` wants to read, as paths below the user's home. A folder reads as an empty text. */
  hostFiles: Record<string, string>;
  /** The variables that move its files on the host. Each maps a usual path below the home to one below its value. */
  folderVariables?: Record<string, Record<string, string>>;
  /** What of the host's set-up comes along. */
  userSetup?: UserSetup;
  /** Where it keeps a login: in the sandbox's folder, and below the home inside. */
  login: { stored: string; path: string };
  /** A settings file below the home, whose `env` it gives to the commands that it runs. Those of `tokenSources` get it too. */
  envSettings?: string;
  /** Where the host gets the short-lived tokens that its plan asks for, by the names in that plan. */
  tokenSources?: Record<string, TokenSource>;
  /** It also keeps a file beside the sandbox's folder, with that folder's name and this ending. */
  besideSandbox?: string;
  /** Its entries that once lay directly in the sandbox's folder. While `marker` is there, they still do. */
  firstLayout?: { marker: string; entries: string[] };
  /** Finds on the host what no file tells. The results join `files`. */
  lookUp?(
    host: Pick<AgentInput, 'config' | 'files' | 'agentWritable' | 'remote'> & { env: NodeJS.ProcessEnv },
  ): Promise<AgentInput['files']>;
  /** Pure. Runs on the host. */
  plan(input: AgentInput): AgentSetup;
  /** Reads the stdout of `promptCommand`. Pure, and never throws: the sandbox may have written anything. */
  readAnswer(stdout: string): Answer;
  /** The half that runs in the guest, loaded only there. */
  inside(): Promise<AgentInside>;
  /** Programs of its own that the guest can be started as, such as its hooks. */
  programs?: Record<string, Program>;
  /** How `sandy-peer` reaches one that runs on the host. The route bears the agent's name. */
  route?: DeliveryRouteInfo;
}

export interface Subcommands {
  /** These run a turn with no terminal interface, so `AgentInside.command` gets them. */
  headless: string[];
  /** These manage the agent. With no terminal they run as they were typed. */
  plain: string[];
}

/** The result of one headless turn. */
export interface Answer {
  /** The agent's final message, without what it said between tool calls. Empty when there was none. */
  text: string;
  /** The id that continues this conversation. */
  conversation: string | undefined;
  /** The agent's own report of an error, such as a refused key. */
  failure?: string;
}

export interface FolderFlag {
  name: string;
  /** It takes each word up to the next option, and not just one. */
  takesMany?: boolean;
  /** What separates several folders in one word. */
  separator?: string;
}

/** `main` gives the exit status. */
export type Program = () => Promise<{ main(args: string[]): Promise<number> }>;

export interface AgentInstall {
  /** The name of its image. */
  image: string;
  package: string;
  command: string;
  /**
   * The real program, below the package's folder, for a package whose command is only a stub until its install
   * script has run. sandy runs no install script. `{arch}` stands for Node's name of the processor.
   * `{baseline}` is `-baseline` on an x64 processor without AVX2. A program that ends in `.br` is unpacked.
   */
  program?: string;
}

export interface AgentInput {
  config: Config;
  /** The texts of those `hostFiles` that exist. */
  files: Record<string, string | undefined>;
  /** Those of `files` that lie in a workspace. An agent may have written them, so the host runs and sends nothing on their word. */
  agentWritable: string[];
  userHome: string;
  /** The home inside. */
  sandboxHome: string;
  sandboxDir: string;
  /** A login was made inside this sandbox, and is kept there. */
  hasOwnLogin: boolean;
  /** The user gave `--remote`. */
  remote: boolean;
  /** The user asked not to resume. */
  newSession: boolean;
  /** Notices may be sent to this agent. */
  getsNotices: boolean;
  /** The chat channels that its own plugins are to run. */
  channels: ChatChannel[];
  now: Date;
  /** Keeps a key, and any further headers, on the host. The agent gets the result in its place. */
  broker(route: BrokerRoute, value: string, headers?: Record<string, string>): BrokeredKey;
}

export interface ChatChannel {
  name: string;
  /** Where its plugin comes from. Absent for the agent's official marketplace. */
  marketplace?: string;
  token: string | undefined;
  /** Absent for a channel that sandy has no settings for. */
  senders?: string[];
}

/** Where one key may go. */
export interface BrokerRoute {
  /** Unique in a sandbox, and safe in a URL. */
  name: string;
  /** The provider's base URL, which may hold a path. */
  upstream: string;
  /** The name of the key among the host's secrets. Absent when the route has only `headers`, or a step adds the token. */
  secret?: string;
  /** Where the key goes, in lower case. In `authorization` it is a bearer token. */
  header?: string;
  /** One of the agent's `tokenSources`. The supervisor then finds the value of `secret` anew for each request. */
  token?: string;
  /** `METHOD /PATH` below the upstream, where `*` is one name. Other requests go on with no credential. Absent: all. */
  paths?: string[];
  /** Further headers, in lower case, each with the name of its value among the host's secrets. */
  headers?: Record<string, string>;
  /** The agent that it was made for. Absent from the plans of earlier releases. */
  agent?: string;
  /** Absent for a model provider. */
  serves?: 'mcp';
}

export interface BrokeredKey {
  /** Stands for `upstream`. */
  baseUrl: string;
  key: string;
}

export interface AgentSetup {
  mounts: Mount[];
  env: Record<string, string>;
  /** Variables that must stay out of the plan: keys, and placeholders that may be keys. */
  secretEnv: Record<string, string>;
  /** For the half inside. Shown in the plan. */
  options: JsonObject;
  /** For the half inside. Never shown. */
  seeds: Record<string, string>;
  /** The text of its login file for this run. The sandbox's own login, if any, is set aside meanwhile. */
  login?: string;
  /** Base URLs that it calls with no broker between. */
  directUpstreams?: string[];
  /** What to call each real credential that goes inside other than through `broker`, such as a login file. */
  credentials?: string[];
  /** Stay on the host, and out of logs and handoffs. */
  hostSecrets?: Record<string, string>;
  signIn: SignIn;
  warnings: string[];
  /** The operator is told each of these once. */
  hints?: string[];
}

export interface SignIn {
  /** Where the agent's credentials come from. Absent when there are none. */
  source?: string;
  /** How to get some. */
  hint: string;
  /** How the host's login is shared. Absent when none is, and from the plans of earlier releases, which copied it. */
  mode?: LoginMode;
  /** Under `lend`: the token source whose login is replaced inside, and the entries of it that may go in. */
  lent?: { source: string; entries?: string[] };
  /** The launch's values of `folderVariables`. A supervisor that takes over stays with the same account. */
  folders?: Record<string, string>;
}

export interface AgentInside {
  /** Runs in each guest process, before any settings are written. Returns warnings. */
  prepare?(place: AgentPlace): string[];
  /** Runs as the sandbox stops, once the panes are closed. */
  finish?(place: AgentPlace): void;
  /** Writes the agent's settings and skills, once per run. Returns warnings for the operator. */
  seed(place: AgentPlace): string[] | Promise<string[]>;
  /** Set-up that needs the network. It runs beside an interactive agent. Returns warnings. */
  backgroundSetup?(place: AgentPlace): Promise<string[]>;
  command(place: AgentPlace, mode: 'interactive' | 'headless'): string[];
  /** One headless turn that reads its prompt from stdin and prints JSON. `conversation` has been validated. */
  promptCommand(place: AgentPlace, conversation: string | undefined): string[];
  state(pane: Pane): Promise<Exclude<PaneState, 'exited'>>;
  /** Why a notice cannot go in now, beyond what `state` tells. */
  whyBlocked?(pane: Pane): Promise<string | undefined>;
  notify(pane: Pane, text: string): Promise<NoticeResult>;
  /** Submits a prompt as the user would. With none, `notify` does that. */
  send?(pane: Pane, text: string): Promise<NoticeResult>;
  /** Tells what the agent says and does from now on. Without it, only `state` shows a turn. */
  follow?(place: AgentPlace, tell: (event: AgentEvent) => void): Follower;
  /** For an agent whose headless turns `follow` cannot see: what their stdout tells. */
  readOutput?(stdout: string): TranscriptEntry[];
  /** Serves the Agent Client Protocol on stdio. */
  acpCommand?(place: AgentPlace): { argv: string[]; env?: Record<string, string> };
}

/** With a `state`, the agent's own word on a conversation in its pane. From the first on, these outrank its screen. */
export type AgentEvent =
  TranscriptEntry | { kind: 'state'; state: 'ready' | 'busy' | 'dialog'; conversation: string } | { kind: 'change' };

export interface Follower {
  /** Tells at once what the agent has written and the follower has not yet noticed. */
  catchUp(): void;
}

export interface AgentPlace extends AgentPlan {
  home: string;
  workspace: string;
  /** The path by which the bash sandy, and `SANDY_PATHS=mapped`, know the workspace. */
  mappedWorkspace: string;
  seeds: Record<string, string>;
  /** For the agent's standing instructions. */
  note: string;
  skills: Skill[];
  /** Runs a program with the agent's environment. Gives its complaint if it fails. */
  run(argv: Argv, timeoutMs?: number): Promise<string | undefined>;
}

export interface Pane {
  place: AgentPlace;
  /** tmux's id, such as `%0`. */
  id: string;
  /** In milliseconds since 1970. */
  startedAt: number;
  screen(): Promise<string>;
  /** With the escape sequences that colour it. */
  styledScreen(): Promise<string>;
  /** What the agent last set as its terminal's title. */
  title(): Promise<string>;
  /** The operator is looking at its history, so input would not reach the agent as it should. */
  isScrolled(): Promise<boolean>;
  paste(text: string): Promise<void>;
  pressEnter(): Promise<void>;
}
