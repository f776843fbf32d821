import { relative } from 'node:path';
import type { ProtectionFacts } from '../facts/protection.ts';
import { isWithin } from '../shared/paths.ts';
import { commandFor } from '../store/identity.ts';
import type { Share } from '../workspace/git/outside.ts';
import type { PlanInput } from './index.ts';
import { egressMode } from './network.ts';
import { brokeredLogins } from './npm-tokens.ts';

const MAX_NAMED = 30;

const ABOUT_TASK = [
  'The workspace is a private copy of the project, and all of it is yours to change. The operator takes your commits and your uncommitted changes from it when you are done.',
  'Add commits on top of those that are there. Rewriting those keeps your work from being merged, and a stash, hooks and git settings stay in the copy.',
];

type Point = string | false | undefined;

/** What the agent would otherwise have to find out by failing. Each sentence is there only where it is true. */
export function sandboxNote(input: PlanInput, protection: ProtectionFacts, shares: Share[]): string {
  const { facts } = input;
  const points = [
    ...aboutFiles(input, protection, shares),
    ...(facts.sandbox.task === undefined ? aboutGit(input, protection, shares) : ABOUT_TASK),
    aboutNetwork(input),
    brokeredLogins(input).length > 0
      ? "The host adds the user's registry tokens for npm, pnpm and Yarn, as long as NODE_OPTIONS keeps its `--require`. Bun, Deno, and the `view` and `dlx` of pnpm 12 get none: use npm and npx."
      : facts.npm.needLogin.length > 0 && "npm has the user's registries, and no token for them.",
    "There is no sudo. The workspace, `~/.cache`, package managers' caches and what pip, uv, npm, go and cargo install are kept. `/tmp` is not.",
    'If scratch space, processes or memory run out, the operator can raise SANDY_TMP_SIZE, SANDY_PROCESSES or SANDY_MEM.',
  ];
  return `# Your sandbox\n\nYou run inside sandy. Its limits are deliberate: do not work around them.\n\n${points
    .filter(Boolean)
    .map((point) => `- ${point}\n`)
    .join('')}`;
}

function aboutFiles({ facts }: PlanInput, { guards, mounted, venv }: ProtectionFacts, shares: Share[]): Point[] {
  const { path: workspace } = facts.workspace;
  const inWorkspace = (paths: string[]): string =>
    named(paths.filter((path) => isWithin(workspace, path)).map((path) => relative(workspace, path)));
  const pathsOf = (list: { path: string }[] = []): string[] => list.map(({ path }) => path);
  const readOnly = inWorkspace([...pathsOf(guards.readOnly), ...guards.copied]);
  const hidden = inWorkspace(pathsOf(guards.masked).filter((path) => !guards.copied.some((it) => isWithin(it, path))));
  const overlays = inWorkspace(pathsOf(guards.overlays));
  const folders = (isReadOnly: boolean): string =>
    named(mounted.filter((it) => shares.includes(it) && it.readOnly === isReadOnly).map(({ target }) => target));
  return [
    readOnly && `Read-only, because the host runs what they say: ${readOnly}. Ask the operator for any change there.`,
    hidden && `Hidden from you: ${hidden}.`,
    overlays &&
      `You have your own copy of ${overlays}. Your changes there reach the host when the operator runs \`sandy --accept\`.`,
    venv && "`.venv` is the sandbox's own, and the host's is out of sight.",
    folders(true) && `Outside the workspace you can read ${folders(true)}.`,
    folders(false) && `Outside the workspace you can change ${folders(false)}.`,
    "For another of the host's folders, ask the operator to launch with `--mount PATH`.",
  ];
}

function aboutNetwork({ config, facts }: PlanInput): Point {
  const command = commandFor(facts.sandbox);
  const reach = {
    strict: `Only listed hosts can be reached. For another, ask the operator to run \`${command} --allow HOST\`, or \`HOST:PORT\` for a port other than 80 and 443.`,
    permissive: `The web can be reached by host name, but not the host or its local network. If a connection is refused or reset, ask the operator to run \`${command} --allow HOST:PORT\`, with \`localhost\` for the host itself. UDP and ping go nowhere.`,
    off: "The network is the engine's own.",
  };
  return `${reach[egressMode(config)]} For the operator to open a server of yours: \`${command} --publish PORT\`.`;
}

function aboutGit({ facts }: PlanInput, { guards, repositories, git }: ProtectionFacts, shares: Share[]): Point[] {
  const created =
    'In a repository that you create or clone in the workspace, hooks and settings that run programs are set aside.';
  if (!repositories.some(({ workTree }) => isWithin(workTree, facts.workspace.path))) {
    const isBelowShare = shares.some(({ source, readOnly }) => readOnly && isWithin(source, facts.workspace.path));
    return [
      isBelowShare && 'What lies around the workspace is read-only, so you cannot commit to a repository there.',
      created,
    ];
  }
  const hasReadOnlyConfig = guards.readOnly.some(({ path }) => guards.gitFolders.some((it) => path === `${it}/config`));
  return [
    hasReadOnlyConfig &&
      "The repository's git config is read-only, so `git config` cannot change it, and `git remote add` and `git submodule add` cannot work. Ask the operator to run them. No upstream is recorded: a branch with none follows the remote branch of its own name. Ignore a complaint about writing the config after `git push -u` or `git branch -d`.",
    'Use the `git` on your PATH. When it moves to a commit that changes a read-only file, the history is right and the file keeps its old content until the operator runs `sandy --accept`. A command that would have to write such a file, as for a conflict, is refused.',
    'Make worktrees inside the workspace, such as in `.worktrees/`.',
    hasReadOnlyConfig &&
      'The hooks that the operator has installed in the repository run here, and so do those that husky or lefthook install. `pre-commit install` cannot work: where its hook is missing, run `pre-commit run` yourself before you commit.',
    git.missingHooks && "The user's own git hooks lie outside the sandbox, and do not run here.",
    created,
  ];
}

function named(paths: string[]): string {
  // A repository chooses its file names, and must not get to write the agent's instructions with them.
  const plain = [...new Set(paths)].filter((name) => /^[\w./@+-]{1,120}$/.test(name));
  const shown = plain.slice(0, MAX_NAMED).map((name) => `\`${name}\``);
  return [...shown, ...(shown.length > 0 && shown.length < new Set(paths).size ? ['and more'] : [])].join(', ');
}
