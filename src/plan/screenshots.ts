import type { Skill } from '../link/guest-plan.ts';
import { SandyError } from '../shared/errors.ts';
import { isWithin } from '../shared/paths.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

/** The mount point to use when the workspace overlaps the usual one. */
const SPARE_PLACE = '/run/sandy-screenshots';

const SKILL: Skill = {
  name: 'ss',
  description:
    "Look at the user's newest screenshots. Use it for /ss, or when they mention a screenshot that they took.",
  body: [
    'The user has taken screenshots on their own machine, and wants you to look at them.',
    '',
    '1. If their request starts with a number, that is how many. Otherwise it is one.',
    '2. Run `sandy-ss-paths COUNT`. It prints one path a line, the newest first.',
    '3. Open each with your tool for reading images.',
    '4. Do what the rest of the request asks. If it asks nothing, say what you see.',
  ].join('\n'),
};

export function planScreenshots({ config, facts }: PlanInput): PlanPart {
  const { screenshots: source, userHome, workspace } = facts;
  if (!config.SANDY_SCREENSHOT_DIR) return {};
  const setting = `SANDY_SCREENSHOT_DIR=${config.SANDY_SCREENSHOT_DIR}`;
  if (!source) return { warnings: [`${setting} is not a folder, so the sandbox has no screenshots.`] };
  if (isWithin(source, userHome)) {
    throw new SandyError(
      'invalid_setting',
      `${setting} would show the sandbox your whole home.`,
      'Name a folder that holds only screenshots.',
    );
  }
  const usual = `${facts.sandboxHome}/screenshots`;
  const target = isWithin(usual, workspace.sandboxPath) ? SPARE_PLACE : usual;
  return {
    mounts: [{ kind: 'bind', role: 'workspace', source, target, readOnly: true }],
    env: { SANDY_SCREENSHOTS_PATH: target },
    skills: [SKILL],
  };
}
