import { readFileSync } from 'node:fs';
import type { ImagePlan } from '../plan/types.ts';
import { sha256 } from '../shared/hash.ts';
import { distPath } from '../shared/release.ts';

/** One image to build. Its tag is a hash of its inputs, its parents' tags among them. */
export interface Layer {
  tag: string;
  /** Completes "Building …". */
  title: string;
  /** The whole build context, with the `Dockerfile`. */
  files: Record<string, Buffer>;
  args: Record<string, string>;
}

/** In the order of building. The sandbox runs the last. */
export function imageLayers(image: ImagePlan): Layer[] {
  const base = layer('sandy-base', 'the base image', recipe('base', 'with-build-ca'), { PARENT: image.base });
  const agents = [...image.agents]
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map((agent) =>
      layer(agent.image, `the image for ${agent.name}`, recipe('agent', 'install-agent'), {
        PARENT: base.tag,
        ...installVariables(agent),
      }),
    );
  const layers = [base, ...agents];
  let combined = agents[0];
  for (const agent of agents.slice(1)) {
    const args = { PARENT: (combined ?? base).tag, AGENT_IMAGE: agent.tag };
    combined = layer('sandy-full', 'the combined image', recipe('combined'), args);
    layers.push(combined);
  }
  return layers;
}

/** What the `install-agent` script needs to know. */
export function installVariables(agent: ImagePlan['agents'][number]): Record<string, string> {
  const { name, version, command, program = '' } = agent;
  return { NAME: name, PACKAGE: agent.package, VERSION: version, COMMAND: command, PROGRAM: program };
}

function recipe(name: string, ...scripts: string[]): Layer['files'] {
  const read = (file: string): Buffer => readFileSync(distPath('recipes', file));
  return { Dockerfile: read(`${name}.Dockerfile`), ...Object.fromEntries(scripts.map((file) => [file, read(file)])) };
}

function layer(name: string, title: string, files: Layer['files'], args: Layer['args']): Layer {
  const inputs = [args, Object.entries(files).map(([file, content]) => [file, sha256(content)])];
  return { tag: `${name}:${sha256(JSON.stringify(inputs)).slice(0, 16)}`, title, files, args };
}
