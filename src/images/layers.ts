import { readFileSync } from 'node:fs';
import type { Context } from '../host/context.ts';
import { sha256 } from '../shared/hash.ts';
import { distPath } from '../shared/release.ts';
import { TOOLCHAINS } from './toolchains.ts';
import type { ImagePlan } from './types.ts';

export type Files = Record<string, Buffer>;

/** One image to build. Its tag is a hash of its inputs, its parents' tags among them. */
export interface Layer {
  tag: string;
  /** Completes "Building …". */
  title: string;
  /** The build context, with the `Dockerfile`. */
  files: Files;
  args: Record<string, string>;
  /** More of the context, fetched only for a build. Its identity must be in `args` or in the tag. */
  fetch?(context: Context, signal?: AbortSignal): Promise<Files>;
}

/** In the order of building. The sandbox runs the last. */
export function imageLayers(image: ImagePlan): Layer[] {
  const layers: Layer[] = [];
  const add = (name: string, title: string, files: Files, args: Layer['args'], fetch?: Layer['fetch']): string => {
    const inputs = [args, Object.entries(files).map(([file, content]) => [file, sha256(content)])];
    const tag = `${name}:${sha256(JSON.stringify(inputs)).slice(0, 16)}`;
    layers.push({ tag, title, files, args, fetch });
    return tag;
  };

  let base = add('sandy-base', 'the base image', recipe('base', 'with-build-ca', 'install-debian', 'install-gh'), {
    PARENT: image.base,
  });
  for (const { name, source } of TOOLCHAINS.filter((toolchain) => image.toolchains.includes(toolchain.name))) {
    base = add(`sandy-base-${name}`, `the ${name} toolchain`, recipe(name), {
      PARENT: base,
      ...(source && { SOURCE: source }),
    });
  }

  const [first = base, ...others] = image.agents
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .map((agent) =>
      add(agent.image, `the image for ${agent.name}`, recipe('agent', 'install-agent'), {
        PARENT: base,
        ...installVariables(agent),
      }),
    );
  let top = first;
  for (const other of others)
    top = add('sandy-full', 'the combined image', recipe('combined'), { PARENT: top, AGENT_IMAGE: other });

  for (const { name, repo, version } of image.skillPacks) {
    const download: Layer['fetch'] = async (context, signal) =>
      (await import('./skill-source.ts')).downloadPack(context, image, repo, version, signal);
    top = add(`sandy-skills-base-${name}`, `what ${name} needs`, recipe(`${name}-base`), { PARENT: top });
    top = add(
      `sandy-skills-${name}`,
      `the skill pack ${name}`,
      recipe(name),
      { PARENT: top, VERSION: version },
      download,
    );
  }

  const { project } = image;
  if (project) {
    const tag = `${project.name}:${sha256(`${project.hash}|${top}`).slice(0, 16)}`;
    const read: Layer['fetch'] = async () => (await import('./project-files.ts')).approvedFiles(project);
    layers.push({ tag, title: "this project's image", files: {}, args: { BASE_IMAGE: top }, fetch: read });
  }
  return layers;
}

/** The tag of the image that a sandbox runs. */
export function finalTag(image: ImagePlan): string {
  return (imageLayers(image).at(-1) as Layer).tag;
}

/** What the `install-agent` script needs to know. */
export function installVariables(agent: ImagePlan['agents'][number]): Record<string, string> {
  const { name, version, command, program = '' } = agent;
  return { NAME: name, PACKAGE: agent.package, VERSION: version, COMMAND: command, PROGRAM: program };
}

function recipe(name: string, ...scripts: string[]): Files {
  const read = (file: string): Buffer => readFileSync(distPath('recipes', file));
  return { Dockerfile: read(`${name}.Dockerfile`), ...Object.fromEntries(scripts.map((file) => [file, read(file)])) };
}
