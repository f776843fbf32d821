// Recognises gVisor, and does for it what Linux's pseudo-terminals do by themselves.
import { existsSync } from 'node:fs';
import { release, version } from 'node:os';
import { GUEST_DIR } from '../shared/layout.ts';

/** gVisor makes up its `uname`, with this build date whatever release it claims. */
const GVISOR_BUILD = '#1 SMP Sun Jan 10 15:06:54 PST 2016';

/** Every sign comes from the kernel itself, so no file in an image can imitate one. */
export const IS_GVISOR: boolean =
  version() === GVISOR_BUILD || release().endsWith('-gvisor') || existsSync('/proc/sentry-meminfo');

/** gVisor sends no SIGWINCH when a terminal changes size. This script does, to the sessions given or else to tmux's panes. */
export const SIGNAL_RESIZE = `${GUEST_DIR}/signal-resize`;
