import { useToolchains } from '../../lab/tools.ts';
import { parity, serveRepositories } from './kit.ts';

const crate = (name: string, more = ''): string =>
  `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n${more}`;
const TEST = 'cargo test -q --workspace | grep -o "^test result: ok. [0-9]* passed"';

parity({
  files: {
    'Cargo.toml': '[workspace]\nmembers = ["cli", "core"]\nresolver = "2"\n',
    // The lab's git host serves plain files, which cargo's built-in client cannot fetch.
    '.cargo/config.toml': '[net]\ngit-fetch-with-cli = true\n',
    'core/Cargo.toml': crate('totals', '[dependencies]\nanswer = { git = "https://git.example.com/answer.git" }\n'),
    'core/build.rs': 'fn main() { println!("cargo:rustc-env=UNIT=apples"); }\n',
    'core/src/lib.rs': `/// \`\`\`
/// assert_eq!(totals::total(), "42 apples");
/// \`\`\`
pub fn total() -> String { format!("{} {}", answer::ANSWER, env!("UNIT")) }

#[test]
fn has_a_unit() { assert!(total().ends_with("apples")); }
`,
    'cli/Cargo.toml': crate('cli', '[dependencies]\ntotals = { path = "../core" }\n'),
    'cli/src/main.rs': 'fn main() { println!("{}", totals::total()); }\n',
    '.gitignore': 'target\n',
  },
  serve: (w) =>
    serveRepositories(w, {
      answer: `mkdir src; echo '${crate('answer')}' >Cargo.toml; echo 'pub const ANSWER: u8 = 42;' >src/lib.rs
        git add -A; git commit -qm Answer`,
    }),
  needs: ['toolchains'],
  equip: useToolchains,
  image: { toolchains: 'all' },
  generated: ['target'],
  jobs: [
    { name: 'cargo fetches, builds and runs', run: 'cargo run -q', prints: /^42 apples\n$/ },
    { name: 'the unit and documentation tests run', run: TEST, prints: /1 passed\n.*1 passed\n$/ },
    {
      name: "the sandbox's program runs, and cargo builds on",
      onHost: true,
      run: 'cargo run -q --locked',
      prints: /^42 apples\n$/,
    },
    {
      name: 'a compile error is reported',
      run: 'echo "fn broken() -> u8 { true }" >>cli/src/main.rs; cargo build -q --message-format short 2>&1 | grep -o "^cli.*E0308"',
      prints: /^cli\/src\/main.rs:2:\d+: error\[E0308\n$/,
      status: 101,
    },
    {
      name: 'a new crate is added and committed',
      run: 'git checkout -q .; cargo new -q --lib extra; cargo check -q -p extra; git add -A; git commit -qm Extra; git show --stat --format=%s',
      prints: /Cargo.lock[\s\S]*extra\/src\/lib.rs/,
    },
    { name: 'the tests run', onHost: true, afterContainer: 'cargo clean', run: TEST, prints: /1 passed/ },
  ],
});
