export interface Toolchain {
  name: string;
  /** The makers' image that its files are copied from. With its registry, since Podman assumes none. */
  source?: string;
  needs?: string[];
}

/** In the order of their layers. Each has a recipe of its name. Node is in every image. */
export const TOOLCHAINS: Toolchain[] = [
  { name: 'c' },
  { name: 'python', source: 'ghcr.io/astral-sh/uv:latest' },
  { name: 'go', source: 'docker.io/library/golang:1.26-trixie' },
  { name: 'rust', source: 'docker.io/library/rust:1-slim-trixie', needs: ['c'] },
  { name: 'bun', source: 'docker.io/oven/bun:1-slim' },
];

/** The toolchains that these names ask for, with those that they need. */
export function chooseToolchains(names: string[]): string[] {
  const asked = TOOLCHAINS.filter(({ name }) => names.includes(name) || names.includes('all'));
  return TOOLCHAINS.map(({ name }) => name).filter((name) =>
    asked.some((one) => one.name === name || one.needs?.includes(name)),
  );
}
