// Checkpoints and tasks with no engine: a shell on the host stands in for the agent, and the commands are the real ones.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { openHistory } from '../../../src/api/checkpoints/open.ts';
import { Sandy } from '../../../src/api/index.ts';
import { beginRun, endRun } from '../../../src/checkpoints/runs.ts';
import { createContext } from '../../../src/host/context.ts';
import { Log } from '../../../src/host/log.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { sandboxDir } from '../../../src/store/layout.ts';
import { removeRunFolders } from '../../../src/supervisor/run-record.ts';
import { makeCopy } from '../../../src/tasks/copy.ts';
import { type World, world } from '../../lab/index.ts';

export const REPOSITORY = `
  git init -q -b main; seq 1 30 >list.txt; echo one >a.txt; mkdir src; echo code >src/main.c
  printf '.env\\nbuild/\\nnode_modules/\\n' >.gitignore; git add -A; git commit -qm First
`;

export function shellIn(w: World, cwd: string, author: string) {
  const identity = { GIT_AUTHOR_NAME: author, GIT_AUTHOR_EMAIL: `${author}@example.com` };
  const committer = { GIT_COMMITTER_NAME: author, GIT_COMMITTER_EMAIL: `${author}@example.com` };
  const settings = { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'protocol.file.allow', GIT_CONFIG_VALUE_0: 'always' };
  const env = { ...w.env, ...identity, ...committer, ...settings };
  return (script: string) =>
    execFileSync('bash', ['-ec', script], { cwd, env, encoding: 'utf8', stdio: 'pipe' }).trimEnd();
}

/** `script` makes the project, in an empty directory. */
export function project(script = REPOSITORY, w = world(), name = 'app') {
  const cwd = w.workspace(name);
  const sh = shellIn(w, cwd, 'user');
  const said: string[] = [];
  const context = () => createContext({ ...w.env }, new Log(({ text }) => said.push(text)));
  sh(script);
  mkdirSync(sandboxDir(w.sandyHome, identifySandbox(cwd).id), { recursive: true });
  return {
    w,
    cwd,
    sh,
    /** What sandy has told the operator during runs. */
    said,
    library: () => new Sandy({ env: w.env }),
    sandy: (...args: string[]) => w.sandy(args, { cwd }),
    picture: () => picture(cwd),
    /** One run of an agent, between its two checkpoints. For a task, `work` is a function. */
    async run(work: string | (() => unknown), task?: string) {
      const sandbox = identifySandbox(cwd, task);
      const hint = await openHistory(context(), sandbox, (history) => beginRun(history));
      if (hint) said.push(hint);
      if (typeof work === 'string') shellIn(w, cwd, 'agent')(work);
      else await work();
      await openHistory(context(), sandbox, (history) => endRun(history, false));
      removeRunFolders(w.sandyHome, sandbox.id);
    },
    async task(task = 'fix', copy: string[] = []) {
      const sandbox = identifySandbox(cwd, task);
      const folder = sandboxDir(w.sandyHome, sandbox.id);
      w.write(join(folder, 'task.json'), JSON.stringify({ format: 1, name: task }));
      w.write(join(folder, 'WORKSPACE.json'), JSON.stringify({ workspace_path: cwd }));
      await openHistory(context(), sandbox, (history) => makeCopy(history, copy));
      const path = join(folder, 'copy');
      const sandy = (...args: string[]) => w.sandy(['--task', task, ...args], { cwd });
      return { path, sh: shellIn(w, path, 'agent'), sandy, picture: () => picture(path) };
    },
  };
}

/** Each path outside git directories, with its kind, its mode and its content. */
export function picture(root: string, { withGit = false } = {}): Record<string, string> {
  const found: Record<string, string> = {};
  const visit = (folder: Buffer) => {
    for (const name of readdirSync(folder, 'buffer')) {
      if (!withGit && String(name) === '.git') continue;
      const path = Buffer.concat([folder, Buffer.from('/'), name]);
      const stats = lstatSync(path);
      const content = stats.isSymbolicLink()
        ? `-> ${readlinkSync(path, 'latin1')}`
        : stats.isFile() && createHash('sha1').update(readFileSync(path)).digest('hex');
      found[path.toString('latin1', root.length + 1)] = `${stats.mode.toString(8)} ${content}`;
      if (stats.isDirectory()) visit(path);
    }
  };
  if (existsSync(root)) visit(Buffer.from(root));
  return found;
}

/** All that git says of a repository, once it has checked every object. */
export const GIT_STATE = `
  git fsck --no-dangling --no-progress 2>&1; git for-each-ref; git symbolic-ref -q HEAD || git rev-parse HEAD
  git stash list --format=%H; git ls-files --stage; git --no-optional-locks status --porcelain
`;
