import { type Config, KEY_NAMES, KEYS, type KeyName } from './keys.ts';

type Judges = { [Name in KeyName]?: (value: NonNullable<Config[Name]>, host: Config) => boolean };

const isStrict = (host: Config): boolean => host.SANDY_EGRESS_STRICT || host.SANDY_EGRESS_PROXY === '2';
const isOpen = (host: Config): boolean => host.SANDY_EGRESS_NO_ISOLATION || host.SANDY_EGRESS_PROXY === '0';
/** Whether `value` is looser than the host's. `order` runs from tight to loose. */
const later = (order: string[], value: string, host: string): boolean => order.indexOf(value) > order.indexOf(host);

/** For each agent's `SANDY_…_AUTH`. A login goes into the sandbox, where a key would stay with the broker. */
const SIGN_INS: Judges = Object.fromEntries(
  KEY_NAMES.filter((name) => /^SANDY_\w+_AUTH$/.test(name)).map((name) => [
    name,
    (way: string, host: Config) => way !== host[name] && ['oauth', 'adc'].includes(way),
  ]),
);

/** The keys whose value decides whether they need approval. For the rest, the tier does. */
const JUDGES: Judges = {
  ...SIGN_INS,
  SANDY_EGRESS_STRICT: (on, host) => !on && isStrict(host),
  SANDY_EGRESS_NO_ISOLATION: (on, host) => on && !isOpen(host),
  SANDY_EGRESS_PROXY: (mode, host) => (mode === '0' ? !isOpen(host) : mode === '1' && isStrict(host)),
  SANDY_EGRESS_LOG: (level, host) => later(['1', 'summary', '0'], level, host.SANDY_EGRESS_LOG),
  SANDY_HANDOFF_HOLD: (on, host) => !on && host.SANDY_HANDOFF_HOLD,
  SANDY_TOOL_AUDIT: (on, host) => !on && host.SANDY_TOOL_AUDIT,
  SANDY_ALLOW_WORKFLOW_EDIT: (on, host) => on && !host.SANDY_ALLOW_WORKFLOW_EDIT,
  SANDY_VENV_OVERLAY: (on, host) => !on && host.SANDY_VENV_OVERLAY,
  SANDY_CHECKPOINTS: (on, host) => !on && host.SANDY_CHECKPOINTS,
  SANDY_GPU: (devices, host) => devices !== host.SANDY_GPU,
  SANDY_CHANNELS: (names, host) => names.some((name) => !host.SANDY_CHANNELS.includes(name)),
  SANDY_CPUS: (cores, host) => cores > (host.SANDY_CPUS ?? cores),
  SANDY_MEM: (bytes, host) => bytes > (host.SANDY_MEM ?? bytes),
  SANDY_PROCESSES: (count, host) => count > host.SANDY_PROCESSES,
  SANDY_TMP_SIZE: (bytes, host) => bytes > host.SANDY_TMP_SIZE,
  SANDY_HOME_SIZE: (bytes, host) => bytes > host.SANDY_HOME_SIZE,
  SANDY_SHM_SIZE: (bytes, host) => bytes > host.SANDY_SHM_SIZE,
  SANDY_TOKEN_BUDGET: (tokens, host) => tokens > (host.SANDY_TOKEN_BUDGET ?? tokens),
  SANDY_SKIP_PERMISSIONS: (on) => on,
  SANDY_BROKER: (on) => !on,
  SANDY_GITHUB: (scope, host) => later(['off', 'workspace', 'all'], scope, host.SANDY_GITHUB),
  SANDY_NPM_TOKENS: (access, host) => later(['off', 'read', 'publish'], access, host.SANDY_NPM_TOKENS),
};

/** Whether a workspace needs approval for this parsed value, on a host with these settings. */
export function loosens(name: KeyName, value: unknown, host: Config): boolean {
  const judge = JUDGES[name] as ((value: unknown, host: Config) => boolean) | undefined;
  return judge ? judge(value, host) : KEYS[name].tier !== 'passive';
}

export function isJudgedByValue(name: KeyName): boolean {
  return name in JUDGES;
}
