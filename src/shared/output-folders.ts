// The names of directories that a package manager or a build can make again.

/** Skipped unless git tracks something in them, also where there is no repository. */
// biome-ignore format: a list of names
export const DEPENDENCY_FOLDERS = new Set([
  'node_modules', 'bower_components', '.pnpm-store', '.venv', '__pycache__', '.tox', '.nox', '.mypy_cache',
  '.pytest_cache', '.ruff_cache', '.gradle', '.terraform', '.next', '.nuxt', '.svelte-kit', '.turbo', '.parcel-cache',
]);

/** Projects keep sources under these names too. */
// biome-ignore format: a list of names
export const BUILD_FOLDERS = new Set([
  'build', '_build', '.build', 'dist', 'out', 'target', 'obj', 'coverage', 'vendor', 'deps', 'Pods', 'venv', '.cache',
]);

export function isOutputName(name: string): boolean {
  return DEPENDENCY_FOLDERS.has(name) || BUILD_FOLDERS.has(name);
}
