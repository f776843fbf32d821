// Runs a project's jobs with no sandbox, and then inside one on each engine, and requires the same results.
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { GVISOR, NATIVE_USER, on, type Result, type Setup, sharedWorld, type World } from '../../lab/index.ts';
import { needing, type Part } from '../../lab/micromamba.ts';
import { serveFolder } from '../../lab/registries.ts';
import { observe, type State, withoutHome } from './observe.ts';

export interface Job {
  name: string;
  /** A bash script. Its stdout is compared, so it sends what varies from run to run to stderr. */
  run: string;
  /** Runs on the host in every case, to show that the host's tools still work on what the sandbox left. */
  onHost?: true;
  /** What it must print and how it must end with no sandbox, so that two like failures do not pass for parity. */
  prints: RegExp;
  status?: number;
  /** The job moves HEAD past a change to a protected file. git must agree at once, and the files after `--accept`. */
  holdsFiles?: true;
  /** For a job on the host after a container's: the manual's remedy for what the image's compilers left. */
  afterContainer?: string;
}

export interface Project {
  /** Its first commit. */
  files: Record<string, string>;
  /** What it takes of the things that micromamba installs. */
  needs?: Part[];
  /** Starts the registries and remotes that all runs share. */
  serve?(w: World): Promise<unknown>;
  /** Installs the user's tools and settings. */
  equip?(w: World): unknown;
  /** A script for the host, after the first commit. */
  setUp?: string;
  /** Variables that the project's own instructions ask for, on both sides. */
  env?: Record<string, string>;
  /** For a container: its `SANDY_TOOLCHAINS`, and a script that installs what the image lacks. */
  image?: { toolchains?: 'all'; install?: string };
  /** Names of build products whose bytes differ from run to run even with no sandbox. */
  generated?: string[];
  /** Every run of the suite tries it under gVisor too. */
  alsoOnGvisor?: true;
  jobs: Job[];
}

interface Outcome extends State {
  status: number;
  stdout: string;
}

export const DOCKER_USER: Setup = { name: 'docker as a user', engine: 'docker', user: NATIVE_USER.user };
const runtime = process.env.SANDY_RUNTIME;
/** With `SANDY_RUNTIME` in the lab's environment, the whole suite runs on that runtime alone. */
export const SANDBOXES: Setup[] = runtime
  ? [{ ...DOCKER_USER, name: `${runtime} on docker as a user`, runtime }]
  : [NATIVE_USER, DOCKER_USER];

const SLOW_MS = 300_000;
/** With fixed dates, equal histories have equal commit ids. */
const DATES = { GIT_AUTHOR_DATE: '2024-01-01T00:00:00Z', GIT_COMMITTER_DATE: '2024-01-01T00:00:00Z' };
const GIT_SETTINGS =
  '[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n[pull]\nrebase = true\n';

export function parity(project: Project): void {
  const internet = sharedWorld();
  const reference = on(NATIVE_USER, sharedWorld());
  const expected = new Map<Job, Outcome>();

  beforeAll(async () => {
    await project.serve?.(internet);
    const cwd = await checkOut(reference, project);
    for (const job of project.jobs) {
      const result = await reference.run(bash(project, job.run), { cwd });
      expect({ status: result.code, stdout: result.stdout }, `with no sandbox, ${job.name}: ${result.stderr}`).toEqual({
        status: job.status ?? 0,
        stdout: expect.stringMatching(job.prints),
      });
      expected.set(job, await outcome(reference, cwd, project, result));
    }
  }, SLOW_MS);

  const setups = project.alsoOnGvisor && !runtime ? [...SANDBOXES, GVISOR] : SANDBOXES;
  describe.each(setups)('$name', needing(...(project.needs ?? [])), (setup) => {
    const w = on(setup, sharedWorld());
    let cwd = '';
    const onHost = (script: string): Promise<Result> => w.run(bash(project, script), { cwd });
    const inside = (script: string): Promise<Result> => w.sandy(['--exec', ...bash(project, script)], { cwd });

    beforeAll(async () => {
      cwd = await checkOut(w, project);
      if (setup.engine === 'native') return;
      w.env.SANDY_TOOLCHAINS = project.image?.toolchains ?? 'none';
      if (project.image?.install) succeeded(await inside(project.image.install));
    }, SLOW_MS);

    for (const job of project.jobs) {
      test(job.onHost ? `on the host, ${job.name}` : job.name, { timeout: SLOW_MS }, async () => {
        if (job.afterContainer && setup.engine !== 'native') succeeded(await onHost(job.afterContainer));
        const result = await (job.onHost ? onHost : inside)(job.run);
        if (job.holdsFiles) {
          const { git, files } = await outcome(w, cwd, project, result);
          expect(git, result.stderr).toEqual(expected.get(job)?.git);
          expect(files).not.toEqual(expected.get(job)?.files);
          succeeded(await w.sandy(['--accept', '--yes'], { cwd }));
        }
        expect(await outcome(w, cwd, project, result), result.stderr.slice(-3000)).toEqual(expected.get(job));
      });
    }
  });
}

/** Makes the user's clone, and returns its path. */
export async function checkOut(w: World, project: Omit<Project, 'jobs'>): Promise<string> {
  w.write('.gitconfig', GIT_SETTINGS);
  const authority = w.env.SANDY_CA_CERTS;
  Object.assign(w.env, { SSL_CERT_FILE: authority, GIT_SSL_CAINFO: authority, SANDY_AUTO_APPROVE_PRIVILEGED: '1' });
  await project.equip?.(w);
  const cwd = w.workspace('src/project', { files: project.files });
  const scripts = Object.keys(project.files).filter((path) => project.files[path]?.startsWith('#!'));
  const start = `${scripts.map((path) => `chmod +x ${path}`).join('\n')}\ngit init -q; git add -A; git commit -qm Start`;
  succeeded(await w.run(bash(project, `${start}\n${project.setUp ?? ''}`), { cwd }));
  return cwd;
}

export function bash({ env }: Pick<Project, 'env'>, script: string): string[] {
  const variables = Object.entries({ ...DATES, ...env }).map(([name, value]) => `${name}=${value}`);
  return ['env', ...variables, 'bash', '-eo', 'pipefail', '-c', script];
}

export function succeeded({ code, stdout, stderr }: Result): void {
  expect(code, stdout + stderr).toBe(0);
}

/** Serves a bare repository at `https://git.example.com/NAME.git` for each script, which makes its commits. */
export async function serveRepositories(w: World, scripts: Record<string, string>): Promise<void> {
  w.write('.gitconfig', GIT_SETTINGS);
  for (const [name, script] of Object.entries(scripts)) {
    const bare = `~/public/${name}.git`;
    const publish = `git init -q\n${script}\ngit clone -q --bare . ${bare}; git -C ${bare} update-server-info`;
    succeeded(await w.run(bash({}, publish), { cwd: w.workspace(name) }));
  }
  await serveFolder(w, 'git.example.com', join(w.home, 'public'));
}

async function outcome(w: World, cwd: string, project: Project, { code, stdout }: Result): Promise<Outcome> {
  return { status: code, stdout: withoutHome(w, stdout), ...(await observe(w, cwd, project.generated ?? [])) };
}
