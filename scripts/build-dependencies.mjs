// Every package is a devDependency, since sandy ships as bundles. This tells those that the build needs from the rest.

/** For the checks and the tests alone. A package that is not listed here is installed for every launch from a clone. */
const DEVELOPMENT_ONLY = [
  '@agentclientprotocol/sdk',
  '@biomejs/biome',
  '@modelcontextprotocol/client',
  'fast-check',
  'typescript',
  'vitest',
];

/** The lockfile, cut down to the bundler and what it bundles. Each package keeps its version and its checksum. */
export function buildDependencies({ packages, ...lockfile }) {
  const devDependencies = Object.fromEntries(
    Object.entries(packages[''].devDependencies).filter(
      ([name]) => !DEVELOPMENT_ONLY.includes(name) && !name.startsWith('@types/'),
    ),
  );
  const kept = new Map([['', { ...packages[''], devDependencies }]]);
  // The loop also visits what it adds.
  for (const [path, entry] of kept) {
    for (const name of requiredBy(entry)) {
      const found = resolve(packages, path, name);
      if (found) kept.set(found, packages[found]);
    }
  }
  return { ...lockfile, packages: Object.fromEntries(kept) };
}

function requiredBy({ dependencies, devDependencies, optionalDependencies, peerDependencies, peerDependenciesMeta }) {
  const peers = Object.keys(peerDependencies ?? {}).filter((name) => !peerDependenciesMeta?.[name]?.optional);
  return [...Object.keys({ ...dependencies, ...devDependencies, ...optionalDependencies }), ...peers];
}

/** As Node does: in the nearest `node_modules` at or above `from` that has the package. */
function resolve(packages, from, name) {
  const path = `${from && `${from}/`}node_modules/${name}`;
  if (path in packages) return path;
  return from ? resolve(packages, from.slice(0, Math.max(0, from.lastIndexOf('/node_modules/'))), name) : undefined;
}
