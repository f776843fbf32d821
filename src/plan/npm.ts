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
  // As the user's file, which pnpm, Yarn 1 and Bun read too. A project's own .npmrc still wins.
  return { files: { [`${sandboxHome}/.npmrc`]: settings, ...(authorities && { [NPM_EXTRA_CA_FILE]: authorities }) } };
}
