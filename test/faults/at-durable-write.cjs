// Preloaded into each of sandy's processes on the host. They count their fsync calls in one file, and the process that
// reaches the chosen one stops just before or just after it, until the test has done its damage.
const fs = require('node:fs');

const { FAULT_LOG: log, FAULT_AT: at, FAULT_SIDE: side } = process.env;
const { appendFileSync, readFileSync, readlinkSync, writeFileSync } = fs;

function reached(descriptor, now) {
  if (now !== side || !fs.existsSync(log) || fs.existsSync(`${log}.stopped`)) return;
  // All that lies in one draft directory is published by one rename, and so counts as one write.
  const path = readlinkSync(`/proc/self/fd/${descriptor}`).replace(/\.tmp\/.*/, '.tmp');
  if (path.endsWith('.tmp') && readFileSync(log, 'utf8').endsWith(`${path}\n`)) return;
  appendFileSync(log, `${path}\n`);
  if (readFileSync(log, 'utf8').split('\n').length <= Number(at)) return;
  writeFileSync(`${log}.stopped`, '');
  const clock = new Int32Array(new SharedArrayBuffer(4));
  for (let waits = 0; waits < 6000 && !fs.existsSync(`${log}.go`); waits++) Atomics.wait(clock, 0, 0, 10);
}

if (/sandy(-peer)?\.cjs$/.test(process.argv[1] ?? '')) {
  const { fsyncSync } = fs;
  fs.fsyncSync = (descriptor) => {
    reached(descriptor, 'before');
    fsyncSync(descriptor);
    reached(descriptor, 'after');
  };
  const { open } = fs.promises;
  fs.promises.open = async (...args) => {
    const file = await open(...args);
    return Object.assign(file, { sync: async () => fs.fsyncSync(file.fd) });
  };
}
