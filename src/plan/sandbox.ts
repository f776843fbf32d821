import { basename, join } from 'node:path';
import { prettyJson } from '../shared/json.ts';
import { AGENTS_DIR, GUEST_DIR, SANDBOX_USER, SESSION_MARKER } from '../shared/layout.ts';
import type { Mount } from '../shared/mounts.ts';
import { FULL_VERSION, GUEST_HASH } from '../shared/release.ts';
import { utcSeconds } from '../shared/text.ts';
import { FALLBACK_LOCALE } from '../shared/user-settings.ts';
import { guestDir, STATE_DIRS, sandboxDir } from '../store/layout.ts';
import type { PlanInput } from './index.ts';
import { egressMode } from './network.ts';
import type { Plan, PlanPart } from './types.ts';

/** What every sandbox has: a home, the workspace, the guest, a user and the session marker. */
export function planSandbox(input: PlanInput): PlanPart {
  const { config, facts, agents, request } = input;
  const { workspace, user, sandboxHome, sandbox } = facts;
  const source =
    sandbox.task === undefined ? workspace.path : join(sandboxDir(facts.home, sandbox.id), STATE_DIRS.copy);
  return {
    mounts: [
      { kind: 'tmpfs', role: 'scratch', target: '/tmp', sizeBytes: config.SANDY_TMP_SIZE },
      { kind: 'tmpfs', role: 'scratch', target: '/dev/shm', sizeBytes: config.SANDY_SHM_SIZE },
      { kind: 'tmpfs', role: 'scratch', target: sandboxHome, sizeBytes: config.SANDY_HOME_SIZE },
      { kind: 'bind', role: 'workspace', source, target: workspace.sandboxPath, readOnly: false },
      { kind: 'bind', role: 'tool', source: guestDir(facts.home, GUEST_HASH), target: GUEST_DIR, readOnly: true },
      ...Object.entries(accountFiles(user, sandboxHome)).map(
        ([target, content]): Mount => ({ kind: 'file', role: 'generated', target, content }),
      ),
      { kind: 'file', role: 'generated', target: SESSION_MARKER, content: sessionMarker(input) },
    ],
    path: [`${sandboxHome}/.local/bin`, `${GUEST_DIR}/bin`, ...agents.map(({ name }) => `${AGENTS_DIR}/${name}/bin`)],
    env: {
      HOME: sandboxHome,
      USER: SANDBOX_USER,
      LOGNAME: SANDBOX_USER,
      SHELL: '/bin/bash',
      LANG: FALLBACK_LOCALE,
      ...facts.userSettings,
      HOST_UID: String(user.uid),
      HOST_GID: String(user.gid),
      SANDY_WORKSPACE: workspace.sandboxPath,
      SANDY_PROJECT_NAME: basename(workspace.path),
      SANDY_AGENT: agents.map(({ name }) => name).join(','),
      SANDY_SKIP_PERMISSIONS: String(config.SANDY_SKIP_PERMISSIONS),
      SANDY_NEW_SESSION: String(request.newSession),
      SANDY_SSH: config.SANDY_SSH,
      SANDY_VERBOSE: String(config.SANDY_VERBOSE),
      ...(sandbox.task !== undefined && { SANDY_TASK: sandbox.task }),
      ...(request.daemon && { SANDY_DAEMON: '1' }),
    },
    gitConfig: [['safe.directory', '*']],
  };
}

/** By path. sandy replaces the whole of both files, so the host's ids cannot clash with the image's. */
export function accountFiles({ uid, gid }: Plan['user'], home: string): Record<string, string> {
  return {
    '/etc/passwd': [
      `${SANDBOX_USER}:x:${uid}:${gid}::${home}:/bin/bash\n`,
      'root:x:0:0::/root:/usr/sbin/nologin\n',
      'nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n',
    ].join(''),
    '/etc/group': `${SANDBOX_USER}:x:${gid}:\nroot:x:0:\ntty:x:5:\nnogroup:x:65534:\n`,
  };
}

function sessionMarker({ config, facts }: PlanInput): string {
  return prettyJson({
    schema: 1,
    sandy_version: FULL_VERSION,
    egress_mode: egressMode(config),
    workspace: facts.workspace.sandboxPath,
    host_uid: facts.user.uid,
    host_gid: facts.user.gid,
    launched_at: utcSeconds(facts.now),
    session_nonce: facts.nonce,
    effort: config.SANDY_EFFORT ?? null,
    permission_mode: config.SANDY_SKIP_PERMISSIONS ? 'bypassPermissions' : null,
  });
}
