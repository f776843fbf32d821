import type { CrashTask } from '../recovery/crashed-run.ts';
import type { Service } from '../session.ts';
import { recoverStartOptions } from '../start-options.ts';
import { activityService } from './activity.ts';
import { backgroundSetupService } from './background-setup.ts';
import { checkpointAfterCrash, checkpointService } from './checkpoints.ts';
import { gatewayService } from './gateway.ts';
import { handoffService } from './handoff.ts';
import { loginService, restoreLogins } from './logins.ts';
import { notificationService } from './notifications.ts';
import { pendingService, reportPending } from './pending.ts';
import { protectionAfterCrash, protectionService } from './protection.ts';
import { remoteFilesService } from './remote-files.ts';
import { taskSetupService } from './task-setup.ts';
import { telegramService } from './telegram.ts';
import { turnCheckpointService } from './turn-checkpoints.ts';
import { updatesService } from './updates.ts';
import { usageService } from './usage.ts';

/** What every supervisor runs. A service that is off for this plan returns at once, and loads nothing. */
export const SERVICES: Service[] = [
  // First, so that its last checkpoint comes after the guards have swept.
  checkpointService,
  // Before the logins, so that a request which the budget refuses renews none.
  usageService,
  loginService,
  gatewayService,
  handoffService,
  pendingService,
  protectionService,
  remoteFilesService,
  taskSetupService,
  backgroundSetupService,
  telegramService,
  updatesService,
  // Before these two, so that they have stopped when it reports the agents of an ending sandbox as exited.
  activityService,
  turnCheckpointService,
  notificationService,
];

/** What must be done after every run, for a run whose supervisor was killed before it could. */
export const AFTER_CRASH: CrashTask[] = [
  recoverStartOptions,
  restoreLogins,
  protectionAfterCrash,
  reportPending,
  checkpointAfterCrash,
];
