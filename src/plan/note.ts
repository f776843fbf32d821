import { relative } from 'node:path';
import type { ProtectionFacts } from '../facts/protection.ts';
import { isWithin } from '../shared/paths.ts';
import { egressMode } from './egress-mode.ts';
import type { PlanInput } from './index.ts';

const MAX_NAMED = 30;
const NETWORK = {
  strict: 'Only listed hosts can be reached. For another, ask the operator to run `sandy --allow HOST`.',
  permissive:
    'The internet can be reached, but not the host or its local network. For one such address, ask the operator to run `sandy --allow HOST:PORT`.',
  off: "The network is the engine's own.",
};

/** What the agent would otherwise have to find out by failing. */
export function sandboxNote({ config, facts }: PlanInput, { guards }: ProtectionFacts): string {
  const { path: workspace } = facts.workspace;
  const named = (paths: string[]): string => {
    const names = paths.filter((path) => isWithin(workspace, path)).map((path) => relative(workspace, path));
    // A repository chooses its file names, and must not get to write the agent's instructions with them.
    const plain = [...new Set(names)].filter((name) => /^[\w./@+-]{1,80}$/.test(name));
    return plain
      .slice(0, MAX_NAMED)
      .map((name) => `\`${name}\``)
      .join(', ');
  };
  const readOnly = named([...guards.readOnly.map(({ path }) => path), ...guards.copied]);
  const hidden = named(guards.masked.map(({ path }) => path));
  const points = [
    readOnly && `Read-only, because the host runs what they say: ${readOnly}. Ask the operator for any change there.`,
    hidden && `Hidden, and so shown empty: ${hidden}.`,
    "The repository's git config is read-only, so `git config` (without `--global`), `git remote add`, `--track` and `git submodule add` cannot work. Ask the operator to run them.",
    'Committing, switching, rebasing, fetching, pulling and pushing work. A branch follows the remote branch of the same name. Ignore a complaint about writing the config after `git push -u` or `git branch -d`.',
    'In a repository that you create or clone, hooks and settings that run programs are set aside.',
    `${NETWORK[egressMode(config)]} For the operator to open a server of yours: \`sandy --publish PORT\`.`,
    'There is no sudo. The workspace and what pip, npm, go and cargo install are kept; `/tmp` is not.',
  ];
  return `# Your sandbox\n\nYou run inside sandy. Its limits are deliberate: do not work around them.\n\n${points
    .filter(Boolean)
    .map((point) => `- ${point}\n`)
    .join('')}`;
}
