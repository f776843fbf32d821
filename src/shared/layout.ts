// Paths inside every sandbox, whatever the engine.

/** The sandbox's home, or a symlink to it. */
export const FIXED_HOME = '/home/claude';
export const SANDBOX_USER = 'claude';
/** The guest's bundle, helpers and tmux settings. Read-only. */
export const GUEST_DIR = '/opt/sandy';
/** Holds one folder per agent, each with a `bin`. */
export const AGENTS_DIR = '/opt/agents';
/** Holds one folder per skill pack. */
export const SKILLS_DIR = '/opt/skills';
export const LINK_DIR = '/run/sandy';
export const LINK_SOCKET = `${LINK_DIR}/link.sock`;
/** The guest's own state files. They outlive a guest crash and end with the sandbox. */
export const SCRATCH_DIR = '/tmp/.sandy';
/** Marks for lent logins: `AGENT.renewing` while the host renews an expired one, `AGENT.refused` after a 401. */
export const LOGINS_DIR = `${SCRATCH_DIR}/logins`;
/** Last on the search path: stand-ins for programs that the sandbox lacks. */
export const FALLBACK_BIN = `${SCRATCH_DIR}/bin`;
export const SESSION_MARKER = '/etc/sandy-session.json';
export const TMUX_SESSION = 'sandy';
/** The name by which a sandbox reaches the host's listed ports. */
export const HOST_ALIAS = 'host.docker.internal';
