// The one table of settings. Parsing, tiers, the schema and the docs all read it.
import { SETUP_KINDS } from '../shared/user-setup.ts';
import { globList } from './globs.ts';
import * as is from './values.ts';

/** A workspace may set a passive key freely and a privileged one with approval. No file may set an env-only one. */
export type Tier = 'privileged' | 'passive' | 'env-only';

export interface Key<T = unknown> {
  tier: Tier;
  type: is.ValueType<T>;
  since: string;
  description: string;
  /** As it would be written in a file. An empty text is the empty list. */
  default?: string;
  /** Absent means stable. */
  stability?: 'experimental' | 'internal';
  /** Other programs read it too, so `SANDY_EXTRA_ENV` may name it. */
  passable?: true;
}

type Extras = Pick<Key, 'default' | 'stability' | 'passable'>;

function inTier(tier: Tier) {
  return <T, const E extends Extras = Record<never, never>>(
    type: is.ValueType<T>,
    since: string,
    description: string,
    extras?: E,
  ) => ({ tier, type, since, description, ...extras }) as Key<T> & E;
}

const privileged = inTier('privileged');
const passive = inTier('passive');
const envOnly = inTier('env-only');
const off = { default: '0' } as const;
const on = { default: '1' } as const;
const none = { default: '' } as const;
const auto = { default: 'auto' } as const;
const passable = { passable: true } as const;
const list = is.listOf(is.text);
const hiddenGlobs = globList([
  /(^|\/)(\.git|node_modules|\.venv[^/]*)\/+[^/]/,
  'sandy does not look inside .git, node_modules or .venv. Hide the whole directory, or move the file.',
]);
const writableGlobs = globList([/(^|\/)\.sandy(\/|$)/, 'Nothing frees .sandy. Edit it on the host.']);
const imageName = is.matching(/^\w[\w./:@-]*$/, 'an image name');
const objectName = is.matching(
  /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/,
  'a name of lower-case letters, digits, dots and dashes',
);
const signIn = is.oneOf('auto', 'api_key', 'oauth');

// biome-ignore format: one key a line reads as a table
export const KEYS = {
  // The sandbox
  SANDY_ENGINE: privileged(is.oneOf('auto', 'docker', 'podman', 'native', 'kubernetes'), '1.8.0', 'What runs the sandbox. `auto` keeps the engine that a sandbox last used, else takes the first on this machine that answers.', auto),
  SANDY_LINK: privileged(is.oneOf('auto', 'socket', 'stdio'), '1.8.0', "How a container reaches its supervisor. `auto` takes a socket where the engine shares the host's kernel.", auto),
  SANDY_RUNTIME: privileged(is.matching(/^\w[\w.-]*$/, "a runtime's name, such as runsc"), '1.9.0', "The OCI runtime, by the name that the engine has for it: `runsc` for gVisor. Default: the engine's own."),
  SANDY_CPUS: passive(is.cpus, '0.1.0', 'Cores that the sandbox may use. Default: all, and 2 in a cluster.'),
  SANDY_MEM: passive(is.memory, '0.1.0', 'Memory that the sandbox may use, such as `8g`. Default: all but 1 GB, and at least 2 GB. In a cluster, 4 GB.'),
  SANDY_PROCESSES: passive(is.int(64, 4_000_000), '1.9.0', 'Processes and threads that the sandbox may have at once.', { default: '4096' }),
  SANDY_TMP_SIZE: passive(is.memory, '1.9.0', 'Room in `/tmp`. What is used counts as memory.', { default: '4g' }),
  SANDY_HOME_SIZE: passive(is.memory, '1.9.0', 'Room in the part of the home that does not last. What is used counts as memory.', { default: '2g' }),
  SANDY_SHM_SIZE: passive(is.memory, '1.9.0', 'Room in `/dev/shm`, which browsers need. What is used counts as memory.', { default: '2g' }),
  SANDY_GPU: passive(is.matching(/^[\w-]+( *, *[\w-]+)*$/, 'all, or device ids such as 0,1'), '0.7.5', 'GPUs that the sandbox may use: `all`, or ids such as `0,1`.'),
  SANDY_VERBOSE: passive(is.int(0, 3), '0.8.0', '1 shows each step with its time, 2 also the commands, 3 also the plan.', off),

  // Images
  SANDY_BASE_IMAGE: privileged(imageName, '1.8.0', "The Debian image with Node that sandy's images start from.", { default: 'docker.io/library/node:24-trixie-slim' }),
  SANDY_TOOLCHAINS: passive(is.listOf(is.oneOf('all', 'none', 'c', 'node', 'python', 'go', 'rust', 'bun')), '1.8.0', 'The toolchains in the image. Fewer make the first build quicker. Node is always there.', { default: 'all' }),
  SANDY_BUILD_NETWORK: privileged(is.matching(/^\w[\w.-]*$/, 'a network name'), '1.8.0', 'The network that image builds use, such as `host`.'),
  SANDY_CA_CERTS: privileged(is.path, '1.8.0', "A PEM file of further certificate authorities to trust, such as a company proxy's."),
  SANDY_SKILL_PACKS: passive(list, '0.7.10', 'Skill packs to install, such as `gstack`.', none),

  // Kubernetes
  SANDY_KUBERNETES_CONTEXT: privileged(is.text, '1.9.0', "kubectl's context for new tasks. Default: its current one."),
  SANDY_KUBERNETES_NAMESPACE: privileged(objectName, '1.9.0', "The namespace for new tasks. Default: the context's."),
  SANDY_KUBERNETES_REPOSITORY: privileged(is.matching(/^[\w.-]+(:\d+)?(\/[a-z0-9._-]+)+$/, 'a repository with no tag, such as registry.example.com/team/sandy'), '1.9.0', 'The repository to which sandy pushes its image, and from which the nodes pull it.'),
  SANDY_KUBERNETES_IMAGE: privileged(imageName, '1.9.0', 'An image that `--build-only` has pushed. With it, sandy builds nothing and needs no local engine.'),
  SANDY_KUBERNETES_PULL_SECRET: privileged(objectName, '1.9.0', 'The secret with which the nodes pull the image.'),
  SANDY_KUBERNETES_STORAGE_CLASS: privileged(objectName, '1.9.0', "The storage class of a new task's volume claim. Default: the cluster's."),
  SANDY_KUBERNETES_STORAGE: privileged(is.memory, '1.9.0', "The size of a new task's volume claim.", { default: '10g' }),
  SANDY_KUBERNETES_RUNTIME_CLASS: privileged(objectName, '1.9.0', 'The runtime class of the pods.'),
  SANDY_KUBERNETES_TEMPLATE: privileged(is.path, '1.9.0', "A YAML file with the pods' selectors, tolerations, labels and requests."),
  SANDY_KUBERNETES_FENCE: privileged(is.oneOf('cluster', 'init-container'), '1.9.0', "What takes a pod's network away: the cluster's runtime class or network policy, or an init container with `NET_ADMIN`.", { default: 'cluster' }),
  SANDY_KUBERNETES_START_TIMEOUT: privileged(is.int(1, 86_400), '1.9.0', 'Seconds that a pod may take to be scheduled and to pull its image.', { default: '300' }),
  SANDY_KUBERNETES_ORPHAN_TIMEOUT: privileged(is.int(5, 604_800), '1.9.0', 'Seconds after which a pod with no supervisor ends by itself. Its work stays on the claim.', { default: '3600' }),

  // Agents
  SANDY_AGENT: passive({ ...list, name: 'agent_combo' }, '0.9.0', 'The agent to run, up to four separated by commas, or `all`.', { default: 'claude' }),
  SANDY_AGENT_ARGS: privileged(is.words, '1.3.0', 'Arguments that every launch passes to the agent, split at spaces.', none),
  SANDY_CARRY: privileged(is.listOf(is.oneOf('all', 'none', ...SETUP_KINDS)), '1.9.0', "What of your own set-up of each agent comes along: `all`, `none`, or kinds such as `instructions,skills`.", { default: 'all' }),
  SANDY_AGENT_VERSIONS: privileged(is.listOf(is.matching(/^[a-z]+(-acp)?@\w[\w.+-]*$/, 'like claude@2.1.358')), '1.8.0', 'Agent versions to install in place of the latest, such as `claude@2.1.358`. An adapter for editors is `claude-acp` or `codex-acp`.', none),
  SANDY_SKIP_PERMISSIONS: privileged(is.bool, '0.1.0', "Turn the agent's permission prompts off.", { default: 'true' }),
  SANDY_LOGINS: privileged(is.listOf(is.matching(/^([a-z]+:)?(broker|lend|copy)$/, 'broker, lend or copy, alone or like claude:broker')), '1.9.0', "What a sandbox gets of the host's logins: a placeholder (`broker`), the access token (`lend`) or the whole file (`copy`). `claude:broker` sets one agent. Default: `broker` for Codex, else `lend`.", none),
  SANDY_TOKEN_BUDGET: privileged(is.int(1, Number.MAX_SAFE_INTEGER), '1.9.0', 'Tokens that one run may use through the broker. A workspace may only lower it. Default: no cap.'),

  // Claude Code
  ANTHROPIC_API_KEY: privileged(is.secret, '0.1.0', 'An Anthropic API key.'),
  ANTHROPIC_BASE_URL: privileged(is.url, '1.8.0', "Where the broker sends Anthropic's requests. It may hold a path."),
  CLAUDE_CODE_OAUTH_TOKEN: privileged(is.secret, '0.7.0', 'A subscription token from `claude setup-token`. It wins over the API key.'),
  CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS: privileged(is.bool, '0.1.0', "Turn on Claude Code's agent teams.", { stability: 'experimental' }),
  CLAUDE_CODE_MAX_OUTPUT_TOKENS: passive(is.int(1, 10_000_000), '0.6.0', 'The longest reply that Claude may give, in tokens.', { default: '128000' }),
  SANDY_MODEL: passive(is.matching(/^[\w.][\w.:/@[\]-]*$/, 'a model name such as opus[1m], of letters, digits and . _ - : / @ [ ]'), '0.1.0', "Claude's model. Default: Claude Code's own."),
  SANDY_EFFORT: passive(is.oneOf('low', 'medium', 'high', 'xhigh', 'max'), '1.6.0', "Claude's reasoning effort. Default: Claude Code's own."),
  SANDY_TEAMMATE_MODE: passive(is.matching(/^[a-zA-Z][a-zA-Z-]*$/, 'a mode such as tmux or in-process'), '1.7.0', "Claude's `--teammate-mode`. `off` and `none` leave the flag out."),

  // Claude Code's gateways and clouds
  ANTHROPIC_AUTH_TOKEN: privileged(is.secret, '1.9.0', "A gateway's bearer token. It wins over every other credential.", passable),
  ANTHROPIC_CUSTOM_HEADERS: privileged(is.secretLines, '1.9.0', 'Headers for the broker to add, as `Name: value` on each line.', passable),
  CLAUDE_CODE_API_KEY_HELPER_TTL_MS: privileged(is.int(0, Number.MAX_SAFE_INTEGER), '1.9.0', 'Milliseconds for which the answer of `apiKeyHelper` is used. Default: five minutes.', passable),
  CLAUDE_CODE_USE_BEDROCK: privileged(is.bool, '1.9.0', 'Send Claude to Amazon Bedrock.', passable),
  AWS_BEARER_TOKEN_BEDROCK: privileged(is.secret, '1.9.0', 'A Bedrock API key.', passable),
  AWS_REGION: passive(is.text, '1.9.0', "Bedrock's region.", passable),
  ANTHROPIC_BEDROCK_BASE_URL: privileged(is.url, '1.9.0', 'A gateway in front of Bedrock.', passable),
  CLAUDE_CODE_SKIP_BEDROCK_AUTH: privileged(is.bool, '1.9.0', 'That gateway signs in to Bedrock itself.', passable),
  CLAUDE_CODE_USE_VERTEX: privileged(is.bool, '1.9.0', 'Send Claude to Vertex AI.', passable),
  ANTHROPIC_VERTEX_PROJECT_ID: privileged(is.text, '1.9.0', 'The Google Cloud project for Claude.', passable),
  CLOUD_ML_REGION: passive(is.text, '1.9.0', 'The Google Cloud region for Claude.', passable),
  ANTHROPIC_VERTEX_BASE_URL: privileged(is.url, '1.9.0', 'A gateway in front of Vertex AI.', passable),
  CLAUDE_CODE_SKIP_VERTEX_AUTH: privileged(is.bool, '1.9.0', 'That gateway signs in to Vertex AI itself.', passable),
  CLAUDE_CODE_USE_FOUNDRY: privileged(is.bool, '1.9.0', 'Send Claude to Microsoft Foundry.', passable),
  ANTHROPIC_FOUNDRY_API_KEY: privileged(is.secret, '1.9.0', 'A Foundry API key.', passable),
  ANTHROPIC_FOUNDRY_AUTH_TOKEN: privileged(is.secret, '1.9.0', 'A bearer token for Foundry. It wins over the key.', passable),
  ANTHROPIC_FOUNDRY_RESOURCE: privileged(is.text, '1.9.0', 'The name of the Foundry resource.', passable),
  ANTHROPIC_FOUNDRY_BASE_URL: privileged(is.url, '1.9.0', "Foundry's address, in place of a resource's name.", passable),
  CLAUDE_CODE_SKIP_FOUNDRY_AUTH: privileged(is.bool, '1.9.0', 'That address is a gateway which signs in to Foundry itself.', passable),

  // Other agents
  OPENAI_API_KEY: privileged(is.secret, '0.10.0', 'An OpenAI API key.'),
  OPENAI_BASE_URL: privileged(is.url, '1.8.0', "Where the broker sends OpenAI's requests. It may hold a path."),
  GEMINI_API_KEY: privileged(is.secret, '0.9.0', 'A Gemini API key.'),
  GOOGLE_GEMINI_BASE_URL: privileged(is.url, '1.8.0', "Where the broker sends Gemini's requests. It may hold a path."),
  GOOGLE_API_KEY: privileged(is.secret, '0.9.0', 'A Google API key for Vertex AI.'),
  XAI_API_KEY: privileged(is.secret, '1.5.0', 'An xAI API key.'),
  XAI_BASE_URL: privileged(is.url, '1.8.0', "Where the broker sends xAI's requests. It may hold a path."),
  CODEX_MODEL: passive(is.text, '0.10.0', "Codex's model."),
  GEMINI_MODEL: passive(is.text, '0.9.0', "Gemini CLI's model."),
  OPENCODE_MODEL: passive(is.text, '0.12.0', "OpenCode's model, as `provider/model`."),
  GROK_MODEL: passive(is.text, '1.5.0', "Grok's model."),
  SANDY_CODEX_AUTH: passive(signIn, '0.10.0', 'How Codex signs in.', auto),
  SANDY_GEMINI_AUTH: passive(is.oneOf('auto', 'api_key', 'oauth', 'adc'), '0.9.0', 'How Gemini CLI signs in.', auto),
  SANDY_GEMINI_EXTENSIONS: privileged(list, '0.9.0', 'Gemini CLI extensions to install.', none),
  SANDY_OPENCODE_AUTH: passive(signIn, '0.12.0', 'How OpenCode signs in.', auto),
  SANDY_GROK_AUTH: passive(signIn, '1.5.0', 'How Grok signs in.', auto),
  GOOGLE_CLOUD_PROJECT: passive(is.text, '0.9.0', 'The Google Cloud project for Vertex AI.'),
  GOOGLE_CLOUD_LOCATION: passive(is.text, '0.9.0', 'The Google Cloud region for Vertex AI.'),
  GOOGLE_GENAI_USE_VERTEXAI: passive(is.bool, '0.9.0', 'Send Gemini CLI to Vertex AI.'),
  SANDY_SCREENSHOT_DIR: privileged(is.path, '0.12.0', 'A folder of screenshots that the sandbox may read, for the `/ss` skill.'),
  SANDY_TOOL_AUDIT: passive(is.bool, '1.4.0', "Record each of Claude's tool calls in `~/.claude/tool-audit.jsonl`.", off),

  // Network
  SANDY_EGRESS_STRICT: passive(is.bool, '1.0.0', 'Allow only listed hosts.', off),
  SANDY_EGRESS_NO_ISOLATION: passive(is.bool, '1.0.0', 'Give a container a real network in place of the gateway.', off),
  SANDY_EGRESS_PROXY: passive(is.oneOf('0', '1', '2'), '0.14.0', 'Deprecated. 0 is `SANDY_EGRESS_NO_ISOLATION=1`, and 2 is `SANDY_EGRESS_STRICT=1`.', on),
  SANDY_EGRESS_LOG: passive(is.oneOf('0', '1', 'summary'), '1.4.0', 'Log the hosts reached as well as those refused, and sum them up at exit.', off),
  SANDY_ALLOW_HOSTS: privileged(list, '0.14.0', 'Further hosts to allow: `name`, `*.suffix` or `host:port`.', none),
  SANDY_ALLOW_LAN_HOSTS: privileged(list, '0.7.9', 'Private addresses, names or ranges to allow. A range may be as wide as `/8`, or `/7` in IPv6.', none),
  SANDY_ALLOW_NO_ISOLATION: privileged(is.bool, '0.1.0', 'Launch with a real network even where the LAN cannot be blocked.', off),
  SANDY_LOCAL_LLM_HOST: privileged(is.matching(/^[A-Za-z0-9._-]+:[0-9]+$/, 'host:port'), '0.12.0', 'A local model server that the sandbox may reach, such as `127.0.0.1:11434`.'),
  SANDY_SSH: privileged(is.oneOf('token', 'agent'), '0.1.0', "How git signs in: with `gh`'s token, or through the host's SSH agent.", { default: 'token' }),
  SANDY_GITHUB: privileged(is.oneOf('workspace', 'all', 'off'), '1.8.0', "What the GitHub token may do. `workspace` pushes only to the workspace's remotes and grants no lasting access.", { default: 'workspace' }),
  SANDY_NPM_TOKENS: privileged(is.oneOf('read', 'publish', 'off'), '1.9.0', 'What the tokens of your npm registries may do. They stay on the host.', { default: 'read' }),
  SANDY_BROKER: privileged(is.bool, '1.8.0', 'Keep model keys and the GitHub token on the host.', on),
  SANDY_PORTS: privileged(is.listOf(is.matching(/^\d+(:\d+)?$/, 'PORT or HOST_PORT:SANDBOX_PORT')), '1.8.0', "Ports of the sandbox to put on the host's loopback.", none),
  SANDY_HOST_PORTS: privileged(is.listOf(is.int(1, 65_535)), '1.8.0', "Ports of the host's loopback that the sandbox may reach.", none),

  // Workspace
  SANDY_PATHS: passive(is.oneOf('same', 'mapped'), '1.9.0', "`same` gives the home and the workspace their own paths inside. `mapped` moves both below `/home/claude`.", { default: 'same' }),
  SANDY_MOUNTS: privileged(list, '1.9.0', 'Further folders to mount at their own paths, as `PATH`, `PATH:ro` or `PATH:rw`. `--mount` adds to the list.', none),
  SANDY_WRITABLE: privileged(writableGlobs, '1.9.0', 'Globs of protected workspace paths that the agent may change, such as `.nvmrc` or `.vscode`.', none),
  SANDY_ALLOW_WORKFLOW_EDIT: passive(is.bool, '0.11.1', 'Leave `.github/workflows` writable.', off),
  SANDY_VENV_OVERLAY: passive(is.bool, '0.10.0', "Give the sandbox a `.venv` of its own in place of the host's.", on),
  SANDY_HIDE: passive(hiddenGlobs, '1.8.0', 'Globs of workspace files that the sandbox sees as empty, such as `.env`. Every source adds to the list.', none),
  SANDY_EXTRA_ENV: privileged(list, '0.12.0', 'Names of further variables to pass into the sandbox.', none),

  // Checkpoints and tasks
  SANDY_CHECKPOINTS: passive(is.bool, '1.9.0', 'Take a checkpoint before and after each run and each turn, for `--diff` and `--undo`. A workspace needs approval to turn it off.', on),
  SANDY_CHECKPOINTS_SIZE: privileged(is.size(1), '1.9.0', "Disk space for one workspace's checkpoints. The oldest go first.", { default: '10g' }),
  SANDY_TASK_COPY: passive(is.listOf(is.matching(/^(?![/~])(?!(.*\/)?\.\.(\/|$))[^*]+$/, 'a path below the workspace, such as node_modules, with no wildcard')), '1.9.0', 'Paths that checkpoints skip and a new task needs, such as `node_modules`. A bare name counts at any depth.', none),
  SANDY_TASK_SETUP: passive(is.text, '1.9.0', 'A shell command that runs once in a new task, before the agent.'),

  // Notifications
  SANDY_NOTIFY: privileged(is.bool, '1.9.0', 'Raise a notification when a background agent needs you or has finished.', on),
  SANDY_NOTIFY_COMMAND: privileged(is.text, '1.9.0', 'A shell command that runs on the host in place of the desktop notification.'),

  // Handoff
  SANDY_HANDOFF_PEERS: privileged(is.listOf(is.path), '1.8.0', 'Workspaces that this one may exchange handoffs with. Each must list the other.', none),
  SANDY_HANDOFF_AUTO_TURN: privileged(is.bool, '1.8.0', 'Start a turn for each handoff that arrives, with no approval.', off),
  SANDY_HANDOFF_HOLD: passive(is.bool, '1.9.0', 'Keep each handoff out of the inbox until it is approved.', off),
  SANDY_HANDOFF_MAX_HOPS: privileged(is.int(1, 20), '1.9.0', "Letters of one exchange that may start a turn. The lower of the two ends' values counts.", { default: '2' }),
  SANDY_HANDOFF_QUOTA: privileged(is.int(1, 100_000), '1.8.0', 'Handoffs that one launch may send, and automatic turns that a receiver takes in 24 hours.', { default: '10' }),
  SANDY_HANDOFF_INTERVAL: privileged(is.int(0, 86_400), '1.8.0', 'Seconds between two handoffs to the same peer.', { default: '30' }),
  SANDY_HANDOFF_DIRS: passive(is.bool, '1.7.0', 'Mount bare `~/.handoff` folders, for a relay of your own.', { ...off, stability: 'experimental' }),
  SANDY_CHANNEL_TARGET_PANE: passive(is.int(0, 3), '0.9.0', 'Which agent gets notices, by its place in `SANDY_AGENT`, from 0.', off),

  // Chat channels
  SANDY_CHANNELS: passive(list, '0.7.6', 'Chat channels that may message the agent: `telegram`, `discord`, or another channel plugin of Claude Code as `NAME` or `plugin:NAME@MARKETPLACE`.', none),
  TELEGRAM_BOT_TOKEN: privileged(is.secret, '0.7.6', "The Telegram bot's token."),
  TELEGRAM_ALLOWED_SENDERS: privileged(list, '0.7.6', 'Ids of the Telegram users who may message the agent.', none),
  DISCORD_BOT_TOKEN: privileged(is.secret, '0.7.6', "The Discord bot's token."),
  DISCORD_ALLOWED_SENDERS: privileged(list, '0.7.6', 'Ids of the Discord users who may message the agent.', none),

  // The environment only
  SANDY_AUTO_APPROVE_PRIVILEGED: envOnly(is.bool, '0.11.2', "Take a workspace's settings as approved for this run. For CI.", { stability: 'internal' }),
  SANDY_DEBUG_CLEANUP: envOnly(is.bool, '0.11.4', 'Say what clean-up removes.', { stability: 'internal' }),
  SANDY_KUBERNETES_FETCH: envOnly(is.bool, '1.9.0', "Fetch a task's latest work from its cluster before a diff or an apply. With 0, they take what was last fetched.", on),
  SANDY_HOST_ID: envOnly(is.matching(/^[A-Za-z0-9._-]{1,128}$/, 'up to 128 letters, digits, dots, dashes and underscores'), '1.8.0', 'The `host_id` in `--print-state`. Default: the host name.'),
} as const;

export type KeyName = keyof typeof KEYS;

type ValueOf<K> = K extends Key<infer T> ? (K extends { default: string } ? T : T | undefined) : never;

/** Every setting, parsed. A key with no default is `undefined` when nothing sets it. */
export type Config = { readonly [Name in KeyName]: ValueOf<(typeof KEYS)[Name]> };

export const KEY_NAMES = Object.keys(KEYS) as KeyName[];

export function isKeyName(name: string): name is KeyName {
  return Object.hasOwn(KEYS, name);
}

/** Whether the environment itself turns a boolean setting on, whatever the config files say. */
export function isOnInEnvironment(env: NodeJS.ProcessEnv, name: KeyName): boolean {
  return KEYS[name].type.parse(env[name] ?? '', '') === true;
}
