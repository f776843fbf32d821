import { npmrcText } from '../config/npm-settings.ts';
import { toPem } from '../host/certificates.ts';
import { NPM_CA_BUNDLE_FILE, NPM_EXTRA_CA_FILE } from '../link/network.ts';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

/** Gives npm inside the user's registries, certificate authorities and preferences. The gateway follows the proxy setting. */
export function planNpm({ facts: { npm, sandboxHome } }: PlanInput): PlanPart {
  const authorities = toPem(npm.certificates);
  const preferences = Object.entries(npm.preferences).map(([key, text]) => `${key}=${JSON.stringify(text)}\n`);
  const settings = npmrcText(npm) + preferences.join('') + (authorities && `cafile=${NPM_CA_BUNDLE_FILE}\n`);
  if (!settings) return {};
  return {
    // As the user's file, which pnpm, Yarn 1 and Bun read too. A project's own .npmrc still wins.
    files: { [`${sandboxHome}/.npmrc`]: settings, ...(authorities && { [NPM_EXTRA_CA_FILE]: authorities }) },
    hints: npm.needLogin.map(
      (url) =>
        `Your npm login for ${url} stays on the host, so that registry may refuse the sandbox. Install on the host, or name a variable for a read-only token in the project's .npmrc and list it in SANDY_EXTRA_ENV.`,
    ),
  };
}
